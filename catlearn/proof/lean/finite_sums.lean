/- Exported by catlearn. Check it with `lean FILE.lean`; it needs no Mathlib.

Each theorem equates one entry of two arrays, for all sizes and in any commutative ring. An axis of
length n is `Fin n`, and one that joins two axes is their disjoint union. Scalar functions and
fractions are opaque. Derivatives come from catlearn: Lean checks the algebra alone. -/

set_option autoImplicit false
set_option linter.unusedVariables false
set_option linter.unusedSimpArgs false
set_option linter.unusedSectionVars false
set_option maxRecDepth 10000

class Axis (ι : Type) where
  all : List ι

instance (n : Nat) : Axis (Fin n) := ⟨List.finRange n⟩
instance {ι κ : Type} [Axis ι] [Axis κ] : Axis (ι ⊕ κ) :=
  ⟨Axis.all.map Sum.inl ++ Axis.all.map Sum.inr⟩

variable {α ι κ : Type} [Lean.Grind.CommRing α]

def over (f : ι → α) : List ι → α
  | [] => 0
  | i :: rest => f i + over f rest

def total [Axis ι] (f : ι → α) : α := over f Axis.all
def δ {n : Nat} (i j : Fin n) : α := if i = j then 1 else 0

theorem over_add (f g : ι → α) (l : List ι) :
    over (fun i => f i + g i) l = over f l + over g l := by
  induction l <;> simp only [over] <;> grind

theorem over_mul (c : α) (f : ι → α) (l : List ι) : over (fun i => c * f i) l = c * over f l := by
  induction l <;> simp only [over] <;> grind

theorem over_delta {n : Nat} (j : Fin n) (g : Fin n → α) (l : List (Fin n)) (h : l.Nodup) :
    over (fun i => δ i j * g i) l = if j ∈ l then g j else 0 := by
  induction l <;> simp only [over] <;> grind [δ]

section
variable [Axis ι] [Axis κ] {a b c d x y : α} {f g h : ι → α}

theorem total_congr (p : ∀ i, f i = g i) : total f = total g := by rw [funext p]

theorem total_scaled (p : ∀ i, f i = c * g i) : total f = c * total g :=
  (total_congr p).trans (over_mul ..)

theorem total_swap {f : ι → κ → α} :
    (total fun i => total fun k => f i k) = total fun k => total fun i => f i k := by
  unfold total
  induction (Axis.all : List ι) with
  | nil => induction (Axis.all : List κ) <;> simp only [over] at * <;> grind
  | cons i rest ih => simp only [over, over_add, ih]

theorem total_blocks (f : ι ⊕ κ → α) :
    total f = total (fun i => f (.inl i)) + total (fun k => f (.inr k)) := by
  simp only [total, Axis.all]
  induction (Axis.all : List ι) with
  | nil => induction (Axis.all : List κ) <;> simp [over] at * <;> grind
  | cons i rest ih => simp [over] at *; grind

theorem total_delta {n : Nat} {f : Fin n → α} (j : Fin n) (g : Fin n → α)
    (p : ∀ i, f i = δ i j * g i) : total f = g j := by
  rw [total_congr p]
  simp [total, Axis.all, over_delta, List.nodup_finRange]

theorem total_delta' {n : Nat} {f : Fin n → α} (j : Fin n) (g : Fin n → α)
    (p : ∀ i, f i = δ j i * g i) : total f = g j :=
  total_delta j g (by grind [δ])

-- Multiplying out, one node at a time.
theorem in_add (p : a = x) (q : b = y) : a + b = x + y := by rw [p, q]
theorem in_mul (p : a = x) (q : b = y) (r : x * y = c) : a * b = c := by rw [p, q, r]
theorem add_times (p : a * c = x) (q : b * c = y) : (a + b) * c = x + y := by grind
theorem times_add (p : c * a = x) (q : c * b = y) : c * (a + b) = x + y := by grind

theorem times_total (p : ∀ i, c * f i = g i) : c * total f = total g :=
  (total_scaled fun i => (p i).symm).symm

theorem total_times (p : ∀ i, f i * c = g i) : total f * c = total g := by
  have := times_total (c := c) (f := f) (g := g) (by grind)
  grind

theorem total_add (p : total f = x) (q : total g = y) : total (fun i => f i + g i) = x + y := by
  rw [← p, ← q]; exact over_add ..

theorem agree (p : a = x) (q : b = y) (r : x = y) : a = b := by rw [p, q, r]
end

attribute [irreducible] total δ
