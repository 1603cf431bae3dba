// Brings corrected lessons to a student's browser. The lab's page runs this before JupyterLite.
//
// JupyterLite saves a copy of a notebook as soon as it is opened, and from then on the copy hides
// the site's own. So a copy with no edits is dropped when the site has another edition of it.
// Both are told from `metadata.published`, which build_site.py writes.

const SITE = new URL("..", import.meta.url);
const PATIENCE = 10_000; // milliseconds, for the site to answer

function resultOf(request) {
  return new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });
}

// Outputs are not edits, and nor is the empty cell that Shift+Enter adds at the end.
function textOf(cells) {
  const pairs = cells.map((cell) => [cell.cell_type, [cell.source].flat().join("")]);
  return JSON.stringify(pairs.filter(([, source]) => source !== ""));
}

// The edition that a stored file is a copy of, or undefined if it may hold a student's work.
function uneditedEdition(file) {
  const published = file?.content?.metadata?.published;
  if (published?.cells && textOf(published.cells) === textOf(file.content.cells)) {
    return published.edition;
  }
}

async function dropIfOutdated(database, path) {
  const address = new URL(`files/${path.split("/").map(encodeURIComponent).join("/")}`, SITE);
  const response = await fetch(address, { cache: "no-cache", signal: AbortSignal.timeout(PATIENCE) });
  if (!response.ok) return;
  const latest = (await response.json()).metadata.published.edition;
  // Another tab may have saved an edit by now, so one transaction reads again and deletes.
  const files = database.transaction("files", "readwrite").objectStore("files");
  const edition = uneditedEdition(await resultOf(files.get(path)));
  if (edition && edition !== latest) await resultOf(files.delete(path));
}

async function dropOutdatedCopies() {
  const name = `JupyterLite Storage - ${SITE.pathname}`;
  if (!(await indexedDB.databases()).some((each) => each.name === name)) return;
  const database = await resultOf(indexedDB.open(name));
  try {
    if (!database.objectStoreNames.contains("files")) return;
    const files = await resultOf(database.transaction("files").objectStore("files").getAll());
    const unedited = files.filter(uneditedEdition);
    await Promise.allSettled(unedited.map((file) => dropIfOutdated(database, file.path)));
  } finally {
    database.close();
  }
}

await dropOutdatedCopies();
