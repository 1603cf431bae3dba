"""Pictures: what to show (`sheet`, `opened`), where it goes (`layout`), and in which `formats`."""
