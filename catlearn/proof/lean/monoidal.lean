/- Exported by catlearn. Check it with `lean FILE.lean`; it needs no Mathlib.

The last theorem holds in every symmetric monoidal category in which its rules do. The category is
taken strict, as every one is up to equivalence, with its permutations as part of the structure, as
in Mac Lane's PROPs. An object is a list of sorts. `M` holds every morphism, and one more element
for what is ill typed, so that `≫` and `⊗` are total. `Is f xs ys` says that f goes from xs to ys.

Wires are numbers, and wire w has the sort `c w`. A diagram `run c ws steps out` starts with the
wires ws. Each step ⟨f, i, o, r⟩ brings the wires i to the front and applies `f ⊗ id r`, which gives
the wires o. At the end the wires are put in the order `out`. -/

set_option autoImplicit false
set_option linter.unusedVariables false
set_option maxRecDepth 100000

/-- The wires `a` are distinct, and `b` lists the same ones. -/
def Same (a b : List Nat) : Prop := ∀ w, a.count w = b.count w ∧ a.count w ≤ 1

class Operations (M : Type) where
  Is : M → List Nat → List Nat → Prop
  comp : M → M → M
  tensor : M → M → M
  /-- On an object, the permutation whose output k is the input at the k-th position listed. -/
  perm : List Nat → List Nat → M

open Operations
infixr:60 " ≫ " => comp
infixr:70 " ⊗ " => tensor

def route {M : Type} [Operations M] (c : Nat → Nat) (a b : List Nat) : M :=
  perm (a.map c) (b.map a.idxOf)

class SymmetricMonoidal (M : Type) extends Operations M where
  is_route {c a b} : Same a b → Is (route c a b) (a.map c) (b.map c)
  is_comp {f g x y z} : Is f x y → Is g y z → Is (f ≫ g) x z
  is_tensor {f g x y u v} : Is f x y → Is g u v → Is (f ⊗ g) (x ++ u) (y ++ v)
  assoc {f g h : M} : (f ≫ g) ≫ h = f ≫ g ≫ h
  tensor_assoc {f g h : M} : (f ⊗ g) ⊗ h = f ⊗ g ⊗ h
  id_comp {c a f y} : Same a a → Is f (a.map c) y → route c a a ≫ f = f
  comp_id {c a f x} : Same a a → Is f x (a.map c) → f ≫ route c a a = f
  interchange {f g h k x y z u v w} : Is f x y → Is g y z → Is h u v → Is k v w →
    (f ⊗ h) ≫ (g ⊗ k) = (f ≫ g) ⊗ (h ≫ k)
  route_comp {c a b d} : Same a b → Same b d → (route c a b ≫ route c b d : M) = route c a d
  route_tensor {c a b d e} : Same a b → Same d e → Same (a ++ d) (a ++ d) →
    (route c a b ⊗ route c d e : M) = route c (a ++ d) (b ++ e)
  natural {c f g i o j k} : Is f (i.map c) (o.map c) → Is g (j.map c) (k.map c) →
    Same (i ++ j) (i ++ j) → Same (o ++ k) (o ++ k) →
    route c (i ++ j) (j ++ i) ≫ (g ⊗ f) = (f ⊗ g) ≫ route c (o ++ k) (k ++ o)

open SymmetricMonoidal

structure Box (M : Type) [SymmetricMonoidal M] (dom cod : List Nat) where
  hom : M
  typed : Is hom dom cod

structure Step (M : Type) [SymmetricMonoidal M] where
  {dom cod : List Nat}
  box : Box M dom cod
  (i o r : List Nat)

variable {M : Type} [SymmetricMonoidal M] {c : Nat → Nat}

def run (c : Nat → Nat) (ws : List Nat) : List (Step M) → List Nat → M
  | [], out => route c ws out
  | s :: p, out => route c ws (s.i ++ s.r) ≫ (s.box.hom ⊗ route c s.r s.r) ≫ run c (s.o ++ s.r) p out

/-! ## Lemmas: the order of independent steps does not matter, and a rule applies in any context -/

def same (a b : List Nat) : Bool := (a ++ b).all fun w => a.count w = b.count w ∧ a.count w ≤ 1

@[simp] theorem same_iff {a b} : same a b = true ↔ Same a b := by
  simp only [same, Same, List.all_eq_true, decide_eq_true_eq]
  refine ⟨fun h w => ?_, fun h w _ => h w⟩
  by_cases m : w ∈ a ++ b
  · exact h w m
  · simp_all [List.count_eq_zero_of_not_mem]

def ok (c : Nat → Nat) (ws : List Nat) : List (Step M) → List Nat → Bool
  | [], out => same ws out
  | s :: p, out =>
    same ws (s.i ++ s.r) && s.dom == s.i.map c && s.cod == s.o.map c && ok c (s.o ++ s.r) p out

macro "wires" : tactic =>
  `(tactic| (simp only [Same, List.count_append] at *; intro w; grind))

section
variable {ws out a b i o j k r u : List Nat} {p q : List (Step M)} {s : Step M} {f g h : M}

theorem ok_start (h : ok c ws p out) : Same ws ws := by
  cases p <;> simp [ok] at h <;> wires

theorem ok_cons (h : ok c ws (s :: p) out) : Same ws (s.i ++ s.r) ∧ Same (s.o ++ s.r) (s.o ++ s.r)
    ∧ Is s.box.hom (s.i.map c) (s.o.map c) ∧ ok c (s.o ++ s.r) p out := by
  simp [ok] at h
  exact ⟨h.1.1.1, ok_start h.2, h.1.1.2 ▸ h.1.2 ▸ s.box.typed, h.2⟩

theorem is_beside (t : Is f (i.map c) (o.map c)) (n : Same r r) :
    Is (f ⊗ route c r r) ((i ++ r).map c) ((o ++ r).map c) := by
  simpa using is_tensor t (is_route (c := c) n)

theorem is_run (h : ok c ws p out) : Is (run c ws p out) (ws.map c) (out.map c) := by
  induction p generalizing ws with
  | nil => exact is_route (same_iff.1 h)
  | cons s p ih =>
    obtain ⟨h1, h2, t, h3⟩ := ok_cons h
    exact is_comp (is_route h1) (is_comp (is_beside t (by wires)) (ih h3))

theorem route_run (e : Same a ws) (h : ok c ws p out) :
    route c a ws ≫ run c ws p out = run c a p out := by
  cases p with
  | nil => exact route_comp e (same_iff.1 h)
  | cons s p => rw [run, run, ← assoc, route_comp e (ok_cons h).1]

theorem first (t : Is f (i.map c) (o.map c)) (v : Is g (j.map c) (k.map c)) (m : Same o o)
    (n : Same j j) : (f ⊗ route c j j) ≫ (route c o o ⊗ g) = f ⊗ g := by
  rw [interchange t (is_route m) (is_route n) v, comp_id m t, id_comp n v]

theorem second (t : Is f (i.map c) (o.map c)) (v : Is g (j.map c) (k.map c)) (m : Same i i)
    (n : Same k k) : (route c i i ⊗ g) ≫ (f ⊗ route c k k) = f ⊗ g := by
  rw [interchange (is_route m) t v (is_route n), id_comp m t, comp_id n v]

theorem widened (t : Is f a b) (v : Is g b r) (n : Same u u) :
    (f ≫ g) ⊗ route c u u = (f ⊗ route c u u) ≫ (g ⊗ route c u u) := by
  rw [interchange t v (is_route n) (is_route n), route_comp n n]

theorem cross (v : Is g (j.map c) (k.map c)) (m : Same (o ++ (j ++ u)) (o ++ (j ++ u)))
    (n : Same (o ++ (k ++ u)) (o ++ (k ++ u))) :
    route c (o ++ (j ++ u)) (j ++ (o ++ u)) ≫ (g ⊗ route c (o ++ u) (o ++ u))
      = (route c o o ⊗ g ⊗ route c u u) ≫ route c (o ++ (k ++ u)) (k ++ (o ++ u)) := by
  have ho : Same o o := by wires
  have hu : Same u u := by wires
  have e := congrArg (· ⊗ route c u u) (natural (is_route ho) v (by wires) (by wires))
  rw [widened (is_route (by wires)) (is_beside v ho) hu,
    widened (by simpa using is_tensor (is_route (c := c) ho) v)
      (is_route (a := o ++ k) (by wires)) hu, tensor_assoc, tensor_assoc,
    route_tensor (a := o ++ j) (by wires) hu (by wires),
    route_tensor (a := o ++ k) (by wires) hu (by wires), route_tensor ho hu (by wires)] at e
  simpa using e

inductive Move
  | later (m : Move)
  | beside (r : List Nat)
  | swap (u : List Nat)

def move : Move → List (Step M) → List (Step M)
  | .later m, s :: p => s :: move m p
  | .beside r, s :: p => { s with r } :: p
  | .swap u, s :: t :: p =>
    if s.r = t.i ++ u ∧ t.r = s.o ++ u then
      { t with r := s.i ++ u } :: { s with r := t.o ++ u } :: p
    else s :: t :: p
  | _, p => p

theorem move_sound (m : Move) (h : ok c ws p out) (h' : ok c ws (move m p) out) :
    run c ws p out = run c ws (move m p) out := by
  fun_induction move m p generalizing ws with
  | case1 m s p ih => rw [run, run, ih (ok_cons h).2.2.2 (ok_cons h').2.2.2]
  | case2 r s p =>
    obtain ⟨h1, h2, t, h3⟩ := ok_cons h
    obtain ⟨g1, g2, -, g3⟩ := ok_cons h'
    dsimp only at g1 g2 g3
    have e : Same s.r r := by wires
    rw [run, run]
    dsimp only
    rw [← route_run (by wires) g3 (a := s.o ++ s.r), ← route_tensor (by wires) e h2,
      ← assoc (f := _ ⊗ _), first t (is_route e) (by wires) (by wires),
      ← second t (is_route e) (by wires) (by wires), route_tensor (by wires) e (by wires),
      assoc, ← assoc, route_comp h1 (by wires)]
  | case3 u s t p e =>
    obtain ⟨h1, h2, tf, h3⟩ := ok_cons h
    obtain ⟨h4, h5, tg, h6⟩ := ok_cons h3
    obtain ⟨g1, g2, -, g3⟩ := ok_cons h'
    obtain ⟨g4, g5, -, g6⟩ := ok_cons g3
    simp only [run, e.1, e.2] at h1 h2 h4 h5 h6 g1 g2 g4 g5 g6 ⊢
    have tu := is_beside tg (r := u) (by wires)
    rw [← assoc (f := route c (s.o ++ _) _), cross tg h2 g5, assoc, route_run (by wires) h6,
      ← assoc (f := _ ⊗ _), first tf tu (by wires) (by wires),
      ← route_comp h1 (d := t.i ++ (s.i ++ u)) (by wires), assoc,
      ← assoc (f := route c (s.i ++ _) _), cross tg (by wires) (by wires), assoc,
      ← assoc (f := route c (s.i ++ (t.o ++ u)) _), route_comp (by wires) g4,
      ← assoc (f := route c (s.i ++ (t.o ++ u)) _), id_comp (by wires) (is_beside tf (by wires)),
      ← assoc (f := route c s.i s.i ⊗ _), second tf tu (by wires) (by wires)]
  | case4 | case5 => rfl

def allOk (c : Nat → Nat) (ws out : List Nat) : List Move → List (Step M) → Bool
  | [], p => ok c ws p out
  | m :: ms, p => ok c ws p out && allOk c ws out ms (move m p)

theorem moves (ms : List Move) (h : allOk c ws out ms p)
    (e : ms.foldl (fun p m => move m p) p = q) : run c ws p out = run c ws q out := by
  induction ms generalizing p with
  | nil => rw [← e]; rfl
  | cons m ms ih =>
    simp [allOk] at h
    exact (move_sound m h.1 (by cases ms <;> simp_all [allOk])).trans (ih h.2 e)

def widen (u : List Nat) (q : List (Step M)) : List (Step M) :=
  q.map fun s => { s with r := s.r ++ u }

theorem inlined (e : Same ws (i ++ u)) (h : ok c i q o) (w : ok c ws (widen u q ++ p) out)
    (g : ok c (o ++ u) p out) : run c ws (widen u q ++ p) out
      = route c ws (i ++ u) ≫ (run c i q o ⊗ route c u u) ≫ run c (o ++ u) p out := by
  have hu : Same u u := by wires
  induction q generalizing ws i with
  | nil =>
    have h := same_iff.1 h
    rw [run, route_tensor h hu (by wires), ← assoc, route_comp e (by wires), route_run (by wires) g]
    rfl
  | cons s q ih =>
    obtain ⟨h1, h2, t, h3⟩ := ok_cons h
    obtain ⟨w1, w2, -, w3⟩ := ok_cons w
    dsimp only at w1 w2 w3
    have tr := is_beside t (r := s.r) (by wires)
    have rest := ih (by wires) h3 w3
    simp only [widen, List.map, List.cons_append, run] at rest ⊢
    rw [rest, widened (is_route h1) (is_comp tr (is_run h3)) hu, widened tr (is_run h3) hu,
      route_tensor h1 hu (by wires), tensor_assoc, route_tensor (a := s.r) (by wires) hu (by wires)]
    simp only [List.append_assoc, assoc]
    rw [← assoc (g := route c (i ++ u) _), route_comp e (by wires),
      ← assoc (g := route c (s.o ++ _) _), comp_id w2 (is_beside t (by wires))]

/-- Whether `q` goes from `i` to `o`, and stands after `before`, beside `u`, and before `after`. -/
def fits (c : Nat → Nat) (ws : List Nat) (before q after : List (Step M)) (i o u out : List Nat) :=
  match before with
  | s :: p => fits c (s.o ++ s.r) p q after i o u out
  | [] => same ws (i ++ u) && ok c i q o && ok c ws (widen u q ++ after) out
      && ok c (o ++ u) after out

theorem rewrite (before old new after after' : List (Step M)) (i o o' u out' : List Nat)
    (rule : run c i old o = run c i new o')
    (renamed : run c (o ++ u) after out = run c (o' ++ u) after' out')
    (h : fits c ws before old after i o u out) (h' : fits c ws before new after' i o' u out') :
    run c ws (before ++ (widen u old ++ after)) out
      = run c ws (before ++ (widen u new ++ after')) out' := by
  induction before generalizing ws with
  | cons s p ih => simp only [List.cons_append, run, ih h h']
  | nil =>
    simp [fits] at h h' ⊢
    rw [inlined h.1.1.1 h.1.1.2 h.1.2 h.2, inlined h'.1.1.1 h'.1.1.2 h'.1.2 h'.2, rule, renamed]
end

/-! ## The derivation -/
