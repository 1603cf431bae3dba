"""Expressions to import and compare with PyTorch, in families that share one export.

x and y hold floats, i and j int64s, and a and b booleans, each of shape (2, 4, 5).
"""


def each(pattern, names):
    return [pattern.replace("…", name) for name in names.split()]


def lines(text):
    return [case.strip() for line in text.strip().splitlines() for case in line.split(" ; ")]


SQUARE = "(x[..., :4].tanh() + 5 * torch.eye(4))"  # a stack of invertible matrices
FAMILIES = {
    "functions": [
        *each("x.…()", "ceil floor round trunc frac sign sgn abs neg square reciprocal sqrt rsqrt"),
        *each("x.…()", "sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh sinc deg2rad"),
        *each("x.…()", "exp exp2 expm1 log log2 log10 log1p erf sigmoid logit nan_to_num"),
        *each("torch.special.…(x)", "entr ndtr"),
        *lines("""
            x.logit(0.25) ; x.round(decimals=1) ; x.log10().floor() ; x.log2().ceil()
            x ** 0 ; x ** 1 ; x ** 3 ; x ** 0.5 ; x ** -2 ; x ** 1.5 ; 2 ** x ; 0 ** x ; 1 ** x
        """),
    ],
    "arithmetic": [
        *each("torch.…(x, y)", "add sub mul div remainder fmod pow maximum minimum hypot atan2"),
        *each("torch.…(x, y)", "logaddexp logaddexp2 xlogy"),
        *each("aten.….Scalar(x, 3)", "add sub mul div"),
        *lines("""
            x.add(y, alpha=2) ; x.sub(y, alpha=0.5) ; 2 - x ; 3 / x ; x / 0 ; x * 0 ; x - x
            (x / 0.1).round() ; (x * 0.1).floor() ; x % 0.7 ; x % 0 ; x.fmod(0.7) ; x * math.inf
            x.div(y, rounding_mode="floor") ; x.div(y, rounding_mode="trunc")
            aten.div.Scalar_mode(x, 0.1, rounding_mode="floor") ; x.div(0, rounding_mode="floor")
            x.lerp(y, 0.3) ; x.addcmul(x, y) ; x.addcdiv(x, y) ; torch.special.xlog1py(x, y)
            torch.xlogy(2, y) ; torch.special.xlog1py(x, 2)
            x.xlogy(2) ; x.abs() ** y ; x.relu().sqrt() ; torch.where(x > 0, x.abs().log(), y)
        """),
    ],
    "activations": [
        *each("F.…(x)", "relu relu6 silu gelu mish selu elu celu logsigmoid softsign tanhshrink"),
        *each("F.…(x)", "hardswish hardsigmoid hardtanh leaky_relu softplus hardshrink softshrink"),
        *lines("""
            F.gelu(x, approximate="tanh") ; F.leaky_relu(x, 0.2) ; F.softplus(x, 2, 3) ; F.glu(x, 1)
            F.celu(x, 0.1) ; F.elu(x, 0.5) ; F.prelu(x, y[0, :, 0]) ; F.threshold(x, 1, 2)
            x.clamp(-1, 1) ; x.clamp(1, -1) ; x.clamp(1, 1) ; x.clamp(min=y)
            x.clamp(y, y.flip(0)) ; x.clamp(-math.inf, 0) ; x.clamp_min(0) ; x.clamp_max(y)
        """),
    ],
    "conditions": [
        *each("x.…(y)", "eq ne lt le gt ge logical_and logical_or logical_xor isclose"),
        *each("x.…(0.5)", "eq ne lt le gt ge"),
        *each("x.…()", "isnan isinf isfinite logical_not bool any all count_nonzero"),
        *lines("""
            a & b ; a | b ; a ^ b ; ~a ; a + b ; a * b ; ~(x > 0) ; (x > 0) + (y > 0) * 1 ; a == b
            a.any(1) ; a.any((0, 2)) ; a.all(1) ; a.sum() ; a.cumsum(1) ; a.to(x) ; a.maximum(b)
            (x > 0).to(x) + (y > 0).to(x) ; (x > 0).long() - (y > 0).long() ; ~(x > 0).long()
            x.where(a, y) ; x.masked_fill(b, -math.inf) ; x.masked_fill(a, y.sum())
            torch.where(a, 1, 2) ; x + torch.ones_like(x) + x.new_full((5,), 2) ; x == math.inf
        """),
    ],
    "integers": [
        *each("torch.…(i, j)", "add sub mul maximum minimum remainder fmod floor_divide eq lt"),
        *each("torch.…(i, j)", "bitwise_and bitwise_or bitwise_xor"),
        *each("i.…()", "abs neg sign relu floor ceil round trunc square bitwise_not bool"),
        *each("i.…(1)", "sum cumsum amax amin argmax argmin max min prod sort"),
        *lines("""
            i.div(j, rounding_mode="trunc") ; i.div(-3, rounding_mode="trunc") ; i // 3 ; i % -3
            i & 5 ; i | 5 ; i ^ 5 ; i << 2 ; i >> 2 ; i << j % 8 ; i >> j % 8 ; i ** 3
            i == 2**53 + 1 ; i > 2**24 ; i + (2**53 + 1) ; i.clamp(-5, 2**60 + 1) ; i.clamp(j)
            i.where(x > 0, j) ; torch.where(x > 0, i, 0) ; i * (x > 0) ; i.masked_fill(x > 0, 7.0)
            torch.cat([i, x > 0]) ; F.pad(i, (1, 1), value=3) ; i @ j.mT
            i.topk(2)[0] ; F.hardtanh(i)
            i.int() * 3 ; i.to(torch.uint8) * 100 ; -i.to(torch.int8) ; i.int().sum(1)
            x.clamp(-9, 9).long() ; i.to(x) * x ; i.sum(1, dtype=x.dtype) ; F.one_hot(j % 3, 3)
            i.scatter(2, j[..., :1] % 5, j) ; i.scatter_add(2, j % 5, j) ; i.tril()
        """),
    ],
    "moves": lines("""
        x.reshape(-1, 5) ; x.permute(2, 0, 1).flatten(1) ; x[:, None].squeeze(1) ; x[:1].squeeze()
        x[None].squeeze((0, 1)) ; x[:, 1:, ::2] ; x[..., -1] ; x[:, :1].expand(3, -1, 4, -1)
        x.flip(0, 2) ; x.split(3, 1) ; x.unbind() ; torch.cat([x, y], 1) ; torch.stack([x, y], 2)
        torch.cat([x.new_empty(0), x], 1) ; x.repeat(3, 2, 1, 2) ; x.repeat_interleave(2, 1)
        x.roll(2, 2) ; x.diagonal(1, 1, 2) ; x.unfold(2, 2, 2) ; x.tril() ; x[0, 0].diag()
        x[:, i[0, 0] % 4] ; x[[0, 1], :, [3, 1]] ; x.index_select(2, i[0, 0] % 5)
        x.gather(1, i % 4) ; x[..., torch.arange(5) > 1] ; x.masked_select(torch.arange(5) > 1)
        F.pad(x, (1, 2)) ; F.pad(x, (-1, 2, 1, -2), value=3.0) ; F.pad(x, (1, 2), "circular")
        F.pad(x, (2, 1), "reflect") ; F.pad(x, (1, 1) * 2, "reflect")
        F.pad(x, (2, 1), "replicate")
        F.pad(x[None], (1, 1) * 3, "reflect") ; F.pad(x, (1, 1) * 2, "replicate")
        F.pad(x[None], (1, 1) * 3, "replicate") ; x.slice_scatter(y[:, :2], 1, 1, 3)
        x.select_scatter(y[0], 0, 1) ; x.clone().copy_(y[0]) ; x.index_put((a,), y.sum())
        x.index_put((torch.tensor([1]), torch.tensor([3, 0])), y[0, :2])
        x.index_fill(1, torch.tensor([1]), 2) ; x.index_add(1, torch.tensor([1, 1]), y[:, :2])
        x.scatter(2, i[..., :1] % 5, y[..., :1]) ; x.scatter(2, i % 5, -1.5)
        a.scatter(2, i % 5, True)
        x.scatter_add(1, i[:1, :3] % 2, y[:1, :3]) ; F.embedding(i % 4, x[0]) ; F.unfold(x[None], 2)
        F.fold(x, (2, 6), 2) ; x.sum().gather(0, i[0, 0, 0] * 0) ; x.diff()
        x.index_put((i[0, 0, :1] % 2,), y[:1]) ; x.index_put((i[0] % 2, j[0] % 4), y[0, 0], True)
    """),
    "reductions": [
        *each("x.…()", "sum mean max min argmax var std norm prod nansum"),
        *each("x.…(1)", "sum mean amax amin max min argmax argmin logsumexp cumsum prod var std"),
        *each("x.…(-1)", "softmax log_softmax"),
        *each("x.norm(…, 1)", "1 2 3 1.5 math.inf"),
        *lines("""
            x.sum((0, 2), True) ; x.sum().sum(0) ; x.min(0, True) ; x.argmin(1, True)
            x.var((0, 1), correction=0, keepdim=True) ; x[:1].var(0) ; torch.var_mean(x, 1)
            torch.std_mean(x, 1) ; x.aminmax(dim=1) ; x.sum().softmax(0) ; x.sum().cumsum(0)
            x.topk(2)[0] ; x.topk(3, 1, largest=False)[0] ; x.sort(stable=True, descending=True)
            F.normalize(x) ; F.normalize(x, 1) ; x.renorm(2, 0, 1) ; torch.linalg.matrix_norm(x)
        """),
    ],
    "matrices": [
        *each(f"torch.linalg.…({SQUARE})", "inv det"),
        *each(f"{SQUARE}.…()", "inverse det logdet"),
        *each(f"….slogdet(-{SQUARE}[:, 1:, 1:])", "torch torch.linalg"),
        *each(f"….matrix_power({SQUARE}, -2)", "torch torch.linalg"),
        *each(f"torch.linalg.solve({SQUARE}, y.tanh()…)", "[:] [...,0] [0,:,0] [0].T,left=False"),
        "torch.kron(x.tanh(), y[0].tanh())",
    ],
    "losses": [
        *each("F.…_loss(x, y)", "mse l1 smooth_l1 huber poisson_nll"),
        *each("F.…(x, y)", "cosine_similarity pairwise_distance binary_cross_entropy_with_logits"),
        *each("torch.cdist(x, y, …)", "2 1 3 math.inf"),
        *lines("""
            F.binary_cross_entropy(x.sigmoid(), a.to(x), reduction="none")
            F.binary_cross_entropy(x.clamp(0, 1), a.to(x), x.new_full((5,), 2), reduction="sum")
            F.binary_cross_entropy(x.sigmoid(), y.sigmoid())
            F.binary_cross_entropy_with_logits(x, a.to(x), pos_weight=x.new_full((5,), 2))
            F.cross_entropy(x, i[:, 0] % 4) ; F.cross_entropy(x, y.softmax(1))
            F.cross_entropy(x, i[:, 0] % 4, ignore_index=1, label_smoothing=0.1)
            F.nll_loss(x[0], i[0, :, 0] % 5, reduction="none")
            F.kl_div(x, y.relu(), reduction="sum")
            F.margin_ranking_loss(x, y, a * 2 - 1) ; F.soft_margin_loss(x, a.to(x) * 2 - 1)
            F.hinge_embedding_loss(x, a * 2 - 1)
            F.multi_margin_loss(x[0], i[0, :, 0] % 5) ; F.triplet_margin_loss(x[0], x[1], y[0])
            F.cosine_embedding_loss(x[0], y[0], a[0, :, 0] * 2 - 1)
            F.pairwise_distance(x, x, eps=0)
            torch.cdist(x, x) ; torch.cdist(x.repeat(1, 7, 1), y) ; F.pdist(x[0]) ; x.dist(y)
        """),
    ],
    "products": lines("""
        x @ y.mT ; x @ y[0, 0] ; x[0].mm(y[0].T) ; x.bmm(y.mT) ; x[0].mv(y[0, 0])
        x[0, 0].dot(y[0, 0]) ; x[0, 0].outer(y[0, 0]) ; torch.einsum("bij,bik->kj", x, y)
        torch.addmm(y[0, 0], x[0].T, x[1], beta=2, alpha=3)
        torch.baddbmm(y[0, 0], x.mT, y, beta=0)
        F.linear(x, y[0], y[1, :, 0]) ; F.linear(x, y[0, 0]) ; x[0].trace()
        F.bilinear(x[0], x[1], y.mT @ y, y[0, 0, :2]) ; x[..., :3].cross(y[..., :3], 2)
    """),
    "images": [
        *each("F.interpolate(x, 8, mode='…')", "nearest nearest-exact linear area"),
        *each("F.interpolate(x[None], (6, 3), mode='…')", "nearest nearest-exact bilinear bicubic"),
        *each("F.interpolate(x[None, None], 3, mode='…')", "nearest nearest-exact trilinear"),
        *each("F.interpolate(x, scale_factor=1.1, mode='…')", "nearest linear"),
        *each("F.interpolate(x[None], scale_factor=(1.2, 1.5), mode='…')", "nearest bilinear"),
        *each("F.interpolate(x[None], 2, mode='…', antialias=True)", "bilinear bicubic"),
        *lines("""
            F.interpolate(x[None], scale_factor=0.6, mode="bilinear", align_corners=True)
            F.conv2d(x[None], y[..., :2].view(2, 2, 2, 2), y[:, 0, 0], (1, 2), 1, (2, 1))
            F.conv2d(x, y[:, None, :3, :3], padding="same", groups=2)
            F.conv1d(x, y[..., :3], stride=2)
            F.conv3d(x[None], y[None, None, :, :2, :2], padding=1)
            F.conv_transpose2d(x, y[..., :2].view(2, 2, 2, 2), y[:, 0, 0], 2, 1, 1)
            F.max_pool1d(x, 2) ; F.max_pool2d(x, 3, 2, 1, ceil_mode=True) ; F.max_pool3d(x[None], 2)
            F.avg_pool1d(x, 2) ; F.avg_pool2d(x, 3, 2, 1, True, False) ; F.avg_pool3d(x[None], 2)
            F.adaptive_avg_pool1d(x, 3) ; F.adaptive_avg_pool2d(x, 1)
            F.adaptive_avg_pool2d(x, (2, 7))
            F.adaptive_avg_pool3d(x[None], 2) ; F.adaptive_max_pool2d(x, (2, 1))
            F.adaptive_max_pool3d(x[None], 1) ; F.lp_pool1d(x, 2, 2)
            F.pixel_shuffle(x.view(4, 2, 5), 2)
        """),
    ],
    "layers": lines("""
        F.layer_norm(x, (5,)) ; F.layer_norm(x, (4, 5), y[0], y[1], 0.1)
        F.rms_norm(x, (5,), y[0, 0], 1e-6)
        F.group_norm(x, 2, y[0, :, 0], y[1, :, 0]) ; F.instance_norm(x, weight=y[0, :, 0])
        F.batch_norm(x, x.new_ones(4), x.new_ones(4) * 2, y[0, :, 0], y[1, :, 0])
        F.batch_norm(x, x.new_ones(4), x.new_ones(4), y[0, :, 0], y[1, :, 0], training=True)
        F.batch_norm(x, None, None, training=True) ; F.local_response_norm(x, 2)
        attend(x, y, y) ; attend(x, y, x, is_causal=True, scale=0.3) ; attend(x, y, y, x[..., :4])
        attend(x, y, y, a[..., :4]) ; attend(x, y, y, torch.ones(4, 4).tril(-1) > 0)
        attend(torch.cat([x, y])[None], y[None], x[None], enable_gqa=True)
    """),
}

TIES = ("zeros", "ones", "kinks", "large")
# For which inputs. docs/numbers.md gives the reasons.
ON_PURPOSE = {
    ("x.nan_to_num()", "values"): ("infinite",),
    ("x.clamp(y, y.flip(0))", "gradients"): TIES,
    ("F.prelu(x, y[0, :, 0])", "gradients"): ("infinite",),
    ("x.topk(2)[0]", "gradients"): TIES,
    ("x.topk(3, 1, largest=False)[0]", "gradients"): TIES,
    ("torch.cdist(x, y, math.inf)", "gradients"): TIES,
    ("torch.cdist(x, y, math.inf)", "values"): ("infinite",),
    ('F.binary_cross_entropy(x.sigmoid(), a.to(x), reduction="none")', "gradients"): ("large",),
    ("F.interpolate(x, scale_factor=1.1, mode='nearest')", "gradients"): (
        *TIES,
        "ordinary",
        "infinite",
    ),
    ('F.conv2d(x, y[:, None, :3, :3], padding="same", groups=2)', "values"): ("infinite",),
    (GROUPED := "attend(torch.cat([x, y])[None], y[None], x[None], enable_gqa=True)", "values"): (
        "infinite",
    ),
    ("F.multi_margin_loss(x[0], i[0, :, 0] % 5)", "values"): ("empty",),
    (GROUPED, "gradients"): ("large",),
}
