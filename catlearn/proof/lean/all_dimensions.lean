/-! # Proposition II.4 and Theorem III.2 of *Backprop as Functor*, for all dimensions

A space is the type of its coordinates, and a point of `A` is a function `A → α`. So ℝⁿ is `Fin n`,
the product of two spaces is `A ⊕ B`, and the unit is `Empty`. -/

namespace Backprop

variable {A B C D X Y Z P Q S T : Type}

def left (v : A ⊕ B → α) : A → α := fun i => v (.inl i)
def right (v : A ⊕ B → α) : B → α := fun i => v (.inr i)
def join (u : A → α) (v : B → α) : A ⊕ B → α := Sum.elim u v
def nothing : Empty → α := Empty.elim

/-- Definition III.1: a parametrised function I(p, a). -/
abbrev Para (α P A B : Type) := (P → α) → (A → α) → B → α

/-- Definition II.1. -/
structure Learner (α P A B : Type) where
  I : Para α P A B
  U : (P → α) → (A → α) → (B → α) → P → α
  r : (P → α) → (A → α) → (B → α) → A → α

/-- The derivative of an I at (p, a): its two transposed Jacobians, applied to a change of b. -/
structure Derivative (α P A B : Type) where
  dp : (P → α) → (A → α) → (B → α) → P → α
  da : (P → α) → (A → α) → (B → α) → A → α

/-! ## The library's operations

Each definition in this section is printed from the diagram that catlearn builds for it. -/

$definitions

infixl:60 " ≫ " => Learner.comp
infixl:70 " ⊗ " => Learner.tensor

/-! ## Morphisms count up to a permutation of their parameters -/

structure Permutation (P Q : Type) where
  map : P → Q
  inv : Q → P
  inv_map : ∀ i, inv (map i) = i
  map_inv : ∀ j, map (inv j) = j

/-- Takes the coordinate `i` of a product of spaces apart, and compares each case by computing. -/
macro "each " i:ident : tactic =>
  `(tactic| repeat' first
    | rfl | exact Empty.elim $$i | (rcases $$i:ident with $$i:ident | $$i:ident))

namespace Permutation

def refl : Permutation P P := ⟨id, id, fun _ => rfl, fun _ => rfl⟩

def symm (σ : Permutation P Q) : Permutation Q P := ⟨σ.inv, σ.map, σ.map_inv, σ.inv_map⟩

def trans (σ : Permutation P Q) (τ : Permutation Q S) : Permutation P S :=
  ⟨τ.map ∘ σ.map, σ.inv ∘ τ.inv, by simp [inv_map], by simp [map_inv]⟩

def sum (σ : Permutation P Q) (τ : Permutation S T) : Permutation (P ⊕ S) (Q ⊕ T) :=
  ⟨Sum.map σ.map τ.map, Sum.map σ.inv τ.inv,
    by rintro (i | i) <;> simp [inv_map], by rintro (i | i) <;> simp [map_inv]⟩

def swap : Permutation (P ⊕ Q) (Q ⊕ P) := ⟨Sum.swap, Sum.swap, by simp, by simp⟩

def assoc : Permutation ((P ⊕ Q) ⊕ S) (P ⊕ (Q ⊕ S)) :=
  ⟨Sum.elim (Sum.map id .inl) (.inr ∘ .inr), Sum.elim (.inl ∘ .inl) (Sum.map .inr id),
    fun i => by each i, fun i => by each i⟩

def middle : Permutation ((P ⊕ Q) ⊕ (S ⊕ T)) ((P ⊕ S) ⊕ (Q ⊕ T)) :=
  ⟨Sum.elim (Sum.map .inl .inl) (Sum.map .inr .inr),
    Sum.elim (Sum.map .inl .inl) (Sum.map .inr .inr), fun i => by each i, fun i => by each i⟩

def dropLeft : Permutation (Empty ⊕ P) P :=
  ⟨Sum.elim Empty.elim id, .inr, fun i => by each i, fun _ => rfl⟩

def dropRight : Permutation (P ⊕ Empty) P := swap.trans dropLeft

/-- Between two spaces that have no coordinates. -/
def empty (hp : P → False := by (intro i; each i)) (hq : Q → False := by (intro i; each i)) :
    Permutation P Q :=
  ⟨fun i => (hp i).elim, fun j => (hq j).elim, fun i => (hp i).elim, fun j => (hq j).elim⟩

end Permutation

/-- `f` is `g` with its parameters permuted by `σ`. -/
structure Relabels (σ : Permutation P Q) (f : Learner α P A B) (g : Learner α Q A B) : Prop where
  I : ∀ q a, f.I (q ∘ σ.map) a = g.I q a
  U : ∀ q a b, f.U (q ∘ σ.map) a b = g.U q a b ∘ σ.map
  r : ∀ q a b, f.r (q ∘ σ.map) a b = g.r q a b

/-- `f` and `g` are one morphism of Learn. -/
def Same (f : Learner α P A B) (g : Learner α Q A B) : Prop := ∃ σ, Relabels σ f g

infix:50 " ≅ " => Same

/-- Gives the permutation, and compares I, U and r coordinate by coordinate. -/
macro "relabel " σ:term : tactic =>
  `(tactic| (refine ⟨$$σ, ?_, ?_, ?_⟩ <;> intros <;> funext i <;> each i))

@[simp] theorem left_join (u : A → α) (v : B → α) : left (join u v) = u := rfl
@[simp] theorem right_join (u : A → α) (v : B → α) : right (join u v) = v := rfl

@[simp] theorem left_sum (q : Q ⊕ T → α) (σ : Permutation P Q) (τ : Permutation S T) :
    left (q ∘ (σ.sum τ).map) = left q ∘ σ.map := rfl

@[simp] theorem right_sum (q : Q ⊕ T → α) (σ : Permutation P Q) (τ : Permutation S T) :
    right (q ∘ (σ.sum τ).map) = right q ∘ τ.map := rfl

@[simp] theorem join_sum (u : Q → α) (v : T → α) (σ : Permutation P Q) (τ : Permutation S T) :
    join u v ∘ (σ.sum τ).map = join (u ∘ σ.map) (v ∘ τ.map) := by funext i; each i

/-! ## Proposition II.4: Learn is a symmetric monoidal category

Nothing is assumed. -/

namespace Proposition_II_4

variable (f : Learner α P A B) (g : Learner α Q B C) (h : Learner α S C D)
variable (m : Learner α S X Y) (n : Learner α T Y Z)

/-- The library composes as the paper does. -/
theorem composition_law (p q a c) :
    let b := f.I p a
    let t := g.r q b c
    (f ≫ g).I (join p q) a = g.I q b ∧
    (f ≫ g).U (join p q) a c = join (f.U p a t) (g.U q b c) ∧
    (f ≫ g).r (join p q) a c = f.r p a t := ⟨rfl, rfl, rfl⟩

/-- Its product is componentwise. -/
theorem product_law (p s a x b y) :
    (f ⊗ m).I (join p s) (join a x) = join (f.I p a) (m.I s x) ∧
    (f ⊗ m).U (join p s) (join a x) (join b y) = join (f.U p a b) (m.U s x y) ∧
    (f ⊗ m).r (join p s) (join a x) (join b y) = join (f.r p a b) (m.r s x y) := ⟨rfl, rfl, rfl⟩

/-! `≅` is an equivalence, which both products respect. -/

theorem same_refl : f ≅ f := by relabel .refl

theorem same_symm {f : Learner α P A B} {f' : Learner α Q A B} : f ≅ f' → f' ≅ f := by
  intro ⟨σ, e⟩
  have back (p : P → α) : (p ∘ σ.inv) ∘ σ.map = p := by funext i; simp [σ.inv_map]
  refine ⟨σ.symm, fun p a => ?_, fun p a b => ?_, fun p a b => ?_⟩
  · simp [Permutation.symm, ← e.I, back]
  · funext j
    simpa [Permutation.symm, back, σ.map_inv] using (congrFun (e.U (p ∘ σ.inv) a b) (σ.inv j)).symm
  · simp [Permutation.symm, ← e.r, back]

theorem same_trans {f : Learner α P A B} {f' : Learner α Q A B} {f'' : Learner α S A B} :
    f ≅ f' → f' ≅ f'' → f ≅ f'' := by
  intro ⟨σ, e⟩ ⟨τ, e'⟩
  exact ⟨σ.trans τ, fun q a => (e.I _ a).trans (e'.I q a),
    fun q a b => (e.U _ a b).trans (congrArg (· ∘ σ.map) (e'.U q a b)),
    fun q a b => (e.r _ a b).trans (e'.r q a b)⟩

theorem same_comp {f : Learner α P A B} {f' : Learner α Q A B}
    {g : Learner α S B C} {g' : Learner α T B C} : f ≅ f' → g ≅ g' → f ≫ g ≅ f' ≫ g' := by
  intro ⟨σ, e⟩ ⟨τ, e'⟩
  refine ⟨σ.sum τ, ?_, ?_, ?_⟩ <;> simp [Learner.comp, e.I, e.U, e.r, e'.I, e'.U, e'.r]

theorem same_tensor {f : Learner α P A B} {f' : Learner α Q A B}
    {m : Learner α S X Y} {m' : Learner α T X Y} : f ≅ f' → m ≅ m' → f ⊗ m ≅ f' ⊗ m' := by
  intro ⟨σ, e⟩ ⟨τ, e'⟩
  refine ⟨σ.sum τ, ?_, ?_, ?_⟩ <;> simp [Learner.tensor, e.I, e.U, e.r, e'.I, e'.U, e'.r]

open Learner hiding id
open Learner renaming id → one

/-! A category. -/

theorem left_identity : one A ≫ f ≅ f := by relabel .dropLeft
theorem right_identity : f ≫ one B ≅ f := by relabel .dropRight
theorem associativity : (f ≫ g) ≫ h ≅ f ≫ (g ≫ h) := by relabel .assoc

/-! `⊗` is a functor. -/

theorem tensor_identities : one A ⊗ one B ≅ one (α := α) (A ⊕ B) := by relabel .empty
theorem interchange : f ⊗ m ≫ g ⊗ n ≅ (f ≫ g) ⊗ (m ≫ n) := by relabel .middle

/-! The associator, the unitors and the swap are natural isomorphisms. -/

theorem assoc_natural : (f ⊗ g) ⊗ m ≫ assoc B C Y ≅ assoc A B X ≫ f ⊗ (g ⊗ m) := by
  relabel .trans .dropRight (.trans .assoc (.symm .dropLeft))
theorem leftUnit_natural : one Empty ⊗ f ≫ leftUnit B ≅ leftUnit A ≫ f := by relabel .dropRight
theorem rightUnit_natural : f ⊗ one Empty ≫ rightUnit B ≅ rightUnit A ≫ f := by
  relabel .trans .dropRight .swap
theorem swap_natural : f ⊗ m ≫ swap B Y ≅ swap A X ≫ m ⊗ f := by
  relabel .trans .swap (.sum .refl .swap)

def Inverse (u : Learner α Empty A B) (v : Learner α Empty B A) : Prop :=
  u ≫ v ≅ one A ∧ v ≫ u ≅ one B

theorem assoc_inverse : Inverse (α := α) (assoc A B C) (assocInv A B C) := by
  constructor <;> relabel .empty
theorem leftUnit_inverse : Inverse (α := α) (leftUnit A) (leftUnitInv A) := by
  constructor <;> relabel .empty
theorem rightUnit_inverse : Inverse (α := α) (rightUnit A) (rightUnitInv A) := by
  constructor <;> relabel .empty
theorem swap_inverse : Inverse (α := α) (swap A B) (swap B A) := by
  constructor <;> relabel .empty

/-! They are coherent. -/

theorem pentagon :
    assoc A B C ⊗ one D ≫ assoc A (B ⊕ C) D ≫ one A ⊗ assoc B C D ≅
      assoc (α := α) (A ⊕ B) C D ≫ assoc A B (C ⊕ D) := by relabel .empty
theorem triangle : assoc A Empty B ≫ one A ⊗ leftUnit B ≅ rightUnit (α := α) A ⊗ one B := by
  relabel .empty
theorem hexagon :
    assoc A B C ≫ swap A (B ⊕ C) ≫ assoc B C A ≅
      swap (α := α) A B ⊗ one C ≫ assoc B A C ≫ one B ⊗ swap A C := by relabel .empty

end Proposition_II_4

/-! ## Theorem III.2: L is a faithful, injective-on-objects, symmetric monoidal functor

`L ε de f I dI` is the learner of the map `I`, whose derivative is `dI`. Its type shows that it leaves
objects as they are. The only hypotheses are the chain rule and the two inverse rules, and each
theorem names those that it needs. -/

namespace Theorem_III_2

/-- y ↦ ∂e/∂x (x, y) is onto, with `f x` as a right inverse. -/
def RightInverseRule (de f : α → α → α) : Prop := ∀ x g, de x (f x g) = g

/-- It is one-to-one, with `f x` as a left inverse. -/
def LeftInverseRule (de f : α → α → α) : Prop := ∀ x y, f x (de x y) = y

/-! The chain rule: the derivative of each way to build a map, from those of its parts. -/

def chainComp (I : Para α P A B) (dI : Derivative α P A B) (dJ : Derivative α Q B C) :
    Derivative α (P ⊕ Q) A C where
  dp p a v := join (dI.dp (left p) a (dJ.da (right p) (I (left p) a) v))
    (dJ.dp (right p) (I (left p) a) v)
  da p a v := dI.da (left p) a (dJ.da (right p) (I (left p) a) v)

def chainTensor (dI : Derivative α P A B) (dJ : Derivative α Q C D) :
    Derivative α (P ⊕ Q) (A ⊕ C) (B ⊕ D) where
  dp p a v := join (dI.dp (left p) (left a) (left v)) (dJ.dp (right p) (right a) (right v))
  da p a v := join (dI.da (left p) (left a) (left v)) (dJ.da (right p) (right a) (right v))

/-- Of `fun q a => I (q ∘ σ.map) a`. -/
def chainRelabel (σ : Permutation P Q) (dI : Derivative α P A B) : Derivative α Q A B where
  dp q a v := dI.dp (q ∘ σ.map) a v ∘ σ.inv
  da q a v := dI.da (q ∘ σ.map) a v

/-- Of the map that moves coordinate `i` to `σ.map i`. -/
def chainWires (σ : Permutation A B) : Derivative α Empty A B where
  dp _ _ _ := nothing
  da _ _ v := v ∘ σ.map

variable (ε : α) (de f : α → α → α)
variable (I : Para α P A B) (dI : Derivative α P A B)

/-- The library's L is the paper's: U = p − ε ∇ₚE and r = f(a, ∇ₐE). -/
theorem definition (p a b) :
    let slope := fun j => de (I p a j) (b j)
    (L ε de f I dI).I = I ∧
    (∀ k, (L ε de f I dI).U p a b k = p k - ε * dI.dp p a slope k) ∧
    (∀ i, (L ε de f I dI).r p a b i = f (a i) (dI.da p a slope i)) :=
  ⟨rfl, fun _ => by simp only [L] <;> grind, fun _ => rfl⟩

theorem composition (J : Para α Q B C) (dJ dIJ)
    (chain : dIJ = chainComp I dI dJ) (inverse : RightInverseRule de f) :
    L ε de f (Para.comp I J) dIJ = L ε de f I dI ≫ L ε de f J dJ := by
  simp only [chain, L, Learner.comp, inverse _ _]
  congr 1
  funext p a c i; each i

theorem monoidal_product (J : Para α Q C D) (dJ dIJ) (chain : dIJ = chainTensor dI dJ) :
    L ε de f (Para.tensor I J) dIJ = L ε de f I dI ⊗ L ε de f J dJ := by
  simp only [chain, L, Learner.tensor]
  congr 1 <;> funext p a b i <;> each i

/-- Compares two learners without parameters, of which the first is L of some wires. -/
macro "wires " chain:ident inverse:ident : tactic =>
  `(tactic| (
    subst $$chain
    show Learner.mk _ _ _ = Learner.mk _ _ _
    congr 1 <;> funext p a b i <;> each i <;> exact $$inverse _ _))

theorem identities (d) (chain : d = chainWires .refl) (inverse : LeftInverseRule de f) :
    L ε de f (Para.id A) d = Learner.id A := by wires chain inverse

theorem symmetry (d) (chain : d = chainWires .swap) (inverse : LeftInverseRule de f) :
    L ε de f (Para.swap A B) d = Learner.swap A B := by wires chain inverse

theorem associator (d) (chain : d = chainWires .assoc) (inverse : LeftInverseRule de f) :
    L ε de f (Para.assoc A B C) d = Learner.assoc A B C := by wires chain inverse

theorem left_unitor (d) (chain : d = chainWires .dropLeft) (inverse : LeftInverseRule de f) :
    L ε de f (Para.leftUnit A) d = Learner.leftUnit A := by wires chain inverse

theorem right_unitor (d) (chain : d = chainWires .dropRight) (inverse : LeftInverseRule de f) :
    L ε de f (Para.rightUnit A) d = Learner.rightUnit A := by wires chain inverse

/-- L is well defined on morphisms, which count up to a permutation of parameters. -/
theorem relabelling (σ : Permutation P Q) (d) (chain : d = chainRelabel σ dI) :
    L ε de f I dI ≅ L ε de f (fun q a => I (q ∘ σ.map) a) d := by
  refine ⟨σ, fun _ _ => rfl, fun q a b => ?_, fun _ _ _ => chain ▸ rfl⟩
  funext i
  simp [chain, L, chainRelabel, σ.inv_map]

theorem faithfulness (J : Para α Q A B) (dJ) (same : L ε de f I dI ≅ L ε de f J dJ) :
    ∃ σ : Permutation P Q, ∀ q a, I (q ∘ σ.map) a = J q a :=
  same.elim fun σ e => ⟨σ, e.I⟩

/-! catlearn applies L to a diagram of several boxes by differentiating it. That is the L above. -/

theorem library_composition (J : Para α Q B C) (dJ) :
    L.ofComp ε de f I dI J dJ = L ε de f (Para.comp I J) (chainComp I dI dJ) := by
  simp only [L.ofComp, L]
  congr 1 <;> funext p a b i <;> each i

theorem library_product (J : Para α Q C D) (dJ) :
    L.ofTensor ε de f I dI J dJ = L ε de f (Para.tensor I J) (chainTensor dI dJ) := by
  simp only [L.ofTensor, L]
  congr 1 <;> funext p a b i <;> each i

/-! The hypotheses can be met. The chain rule holds by `rfl` of the derivative that it gives, and the
quadratic error obeys both inverse rules. Here is I(p, a) = p·a, composed with itself. -/

def quadratic (x y : Rat) : Rat := x - y

theorem quadratic_rules :
    RightInverseRule quadratic quadratic ∧ LeftInverseRule quadratic quadratic := by
  constructor <;> intro x y <;> simp only [quadratic] <;> grind

def scale : Para Rat Unit Unit Unit := fun p a i => p i * a i
def dScale : Derivative Rat Unit Unit Unit := ⟨fun _ a v i => a i * v i, fun p _ v i => p i * v i⟩

example :
    let step := (L (1 / 10) quadratic quadratic (Para.comp scale scale)
      (chainComp scale dScale dScale)).U (join (fun _ => 2) (fun _ => 3)) (fun _ => 1) (fun _ => 5)
    left step () = 17 / 10 ∧ right step () = 14 / 5 := by
  rw [composition _ _ _ scale dScale scale dScale _ rfl quadratic_rules.1]
  decide +kernel

end Theorem_III_2

end Backprop
