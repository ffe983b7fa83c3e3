"""The ops that the exporter lowers, in groups that each make one model. Every function maps [batch, 4, 6, 5]."""

import itertools
from functools import partial

import torch
import torch.nn.functional as F
from torch import nn

SHAPE = (4, 6, 5)


def positive(x):
    return x * x + 0.5


def overwrite(x):
    y = x.clone()
    y[:, 1:3] = x[:, :2] * 2
    y[..., -1] = 1
    y[:, 0].mul_(3)
    return y.relu_()


def without_gradient(x):
    with torch.no_grad():
        frozen = x.sin()
        with torch.enable_grad():
            live = x.cos()
        view = x[:, :1]
    return x * frozen + live + view


def in_inference_mode(x):
    with torch.inference_mode():
        frozen = x.sin()
    return x + frozen


def long_rows(x):
    return x.flatten(2).repeat(1, 1, 4)


def pooling_sweep():
    """Every small window in both roundings, along an odd and an even axis."""
    windows = [(size, stride, pad) for size in (1, 2, 3, 4) for stride in (1, 2, 3) for pad in range(size // 2 + 1)]
    pools = {"max": F.max_pool2d, "avg": F.avg_pool2d, "uncounted": partial(F.avg_pool2d, count_include_pad=False)}
    return {
        f"{kind}_k{size}_s{stride}_p{pad}_{ceil}": partial(
            pool, kernel_size=size, stride=stride, padding=pad, ceil_mode=ceil
        )
        for (kind, pool), (size, stride, pad), ceil in itertools.product(pools.items(), windows, (False, True))
        if (stride > 1 or not ceil) and (pad > 0 or kind != "uncounted")
    }


GROUPS = {
    "activations": {
        "relu": F.relu,
        "relu6": F.relu6,
        "hardtanh": F.hardtanh,
        "leaky_relu": lambda x: F.leaky_relu(x, 0.2),
        "prelu": lambda x: F.prelu(x, x.new_tensor([0.1, 0.2, -0.3, 2.0])),
        "elu": lambda x: F.elu(x, 2.0),
        "celu": lambda x: F.celu(x, 0.5),
        "selu": F.selu,
        "gelu": F.gelu,
        "gelu_tanh": lambda x: F.gelu(x, approximate="tanh"),
        "silu": F.silu,
        "mish": F.mish,
        "sigmoid": torch.sigmoid,
        "tanh": torch.tanh,
        "hardsigmoid": F.hardsigmoid,
        "hardswish": F.hardswish,
        "softplus": lambda x: F.softplus(x, 2, 3),
        "softplus_far": lambda x: F.softplus(x * 40),
        "softsign": F.softsign,
        "logsigmoid": F.logsigmoid,
        "threshold": lambda x: F.threshold(x, 0.5, -2),
        "hardshrink": F.hardshrink,
        "softshrink": F.softshrink,
        "glu": lambda x: F.glu(x, 1),
        "softmax": lambda x: x.softmax(1),
        "log_softmax": lambda x: x.log_softmax(-1),
    },
    "arithmetic": {
        "add": lambda x: torch.add(x, x[:, :1], alpha=3) + 1,
        "sub": lambda x: (2 - x) - x[..., :1],
        "div": lambda x: x / positive(x[:, :, :1]) + 2 / positive(x),
        "pow": lambda x: x**2 + x**3 + x**0 + 2**x + positive(x) ** x.tanh(),
        "roots": lambda x: positive(x).sqrt() + positive(x).rsqrt(),
        "logs": lambda x: positive(x).log() + positive(x).log2() - positive(x).log10(),
        "log1p": lambda x: (x * 1e-6).log1p() * 1e6 + positive(x).log1p(),
        "expm1": lambda x: (x * 1e-6).expm1() * 1e6 + x.tanh().expm1(),
        "functions": lambda x: (-x.abs()).exp() + x.sin() - x.cos() + x.erf(),
        "hyperbolic": lambda x: (x / 4).sinh() + (x / 3).cosh() + (x / 8).tan(),
        "specials": lambda x: x * ((1 / x.detach()).isinf() | x.detach().sqrt().isnan()),
        "steps": lambda x: x * (x.floor() + x.ceil() + x.round() + x.sign()),
        "clamp": lambda x: x.clamp(-1, 0.5) + x.clamp(max=0),
        "clamp_one_side": lambda x: x.clamp_min(0) + 2 * x.clamp_max(1),
        "clamp_tensors": lambda x: x.clamp(x[:, :1], x[:, :1] + 1),
        "extremes": lambda x: torch.max(x, x.flip(1)) + 2 * torch.minimum(x, x.flip(2)),
        "where": lambda x: torch.where((x > 0) & ~(x >= 3) | (x == -1), x, 0.5) + x.masked_fill(x != 1, 2),
        "casts": lambda x: x * ((x < 0.25).to(x.dtype) + x.long() + (x.long() <= 0.5)),
        "fused": lambda x: x.addcmul(x, x, value=2).addcdiv(x, positive(x)) + x.lerp(x.flip(1), 0.25),
        "xlogy": lambda x: torch.xlogy(x, positive(x)),
    },
    "reductions": {
        "sums": lambda x: x.sum((1, 3)) + x.mean((1, -1)) + x.sum() / 100 + x.mean(),
        "over_batch": lambda x: x - x.sum(0) / len(x) * x.shape[0] ** -0.5,
        "amax": lambda x: x.amax(2) + 2 * x.amin(2),
        "max_dim": lambda x: x.max(2).values + 2 * x.min(2)[0],
        "max_all": lambda x: x * x.max() + x.min(),
        "positions": lambda x: x * (x.argmax(1, keepdim=True) + x.argmin(-1, True) + x.max(2, True).indices),
        "quantifiers": lambda x: x * ((x > 2).any(1, keepdim=True) ^ (x > -3).all(2, keepdim=True)),
        "logsumexp": lambda x: (x * 30).logsumexp(1) / 30,
        "variance": lambda x: x.var(1) + x.std(1, correction=0) + (x * 0).std(1),
        "norms": lambda x: x.norm(dim=1) + x.norm(1, 1) + x.norm(torch.inf, 1) + (x * 0).norm(dim=1),
        "normalize": F.normalize,
    },
    "movement": {
        "reshapes": lambda x: x.view(x.size(0), -1).unflatten(1, (10, 12)).unsqueeze(1).squeeze(1),
        "merged_batch": lambda x: x.flatten(0, 1).softmax(1).reshape(len(x), 2, -1),
        "transposes": lambda x: x.permute(0, 3, 1, 2).transpose(-1, 1).contiguous().mT,
        "slices": lambda x: x[:, -1, 1::2, None, :-1],
        "lists": lambda x: x[:, :, [5, 0, 0, -2]] + x.index_select(2, torch.tensor([1, 2, 3, 1])),
        "roll": lambda x: x.roll((1, -8, 0), (1, 2, 3)) + torch.eye(6, 5),
        "splits": lambda x: torch.cat([*x.split(3, 1)[::-1], *x.chunk(2, 1)], 1),
        "stack": lambda x: torch.stack(x.unbind(1)[1:], -1),
        "copies": lambda x: x[:, :1].expand(-1, 3, -1, -1).repeat(1, 1, 2, 3),
        "made": lambda x: x * torch.arange(1, 11, 2) + torch.ones_like(x) + x.new_full((len(x), 1, 1, 5), 2.0),
        "pad": lambda x: F.pad(x, (1, 2, -1, 3), value=0.5),
        "pad_modes": lambda x: sum(F.pad(x, (2, 1, 0, 3), mode) for mode in ("reflect", "replicate", "circular")),
        "shuffles": lambda x: F.pixel_unshuffle(F.pixel_shuffle(F.channel_shuffle(x, 2), 2).flip(2), 2),
        "triangles": lambda x: x.tril(1) + 2 * x.triu(-1),
        "in_place": overwrite,
        "detach": lambda x: x * x.detach() + x.data,
        "no_grad": without_gradient,
        "inference_mode": in_inference_mode,
    },
    "layers": {
        "matmul": lambda x: x @ x.mT,
        "einsum": lambda x: torch.einsum("bchw,bdhw->bcd", x, x.tanh()),
        "baddbmm": lambda x: torch.baddbmm(x[:, 0, :, :1], x[:, 1], x[:, 2].mT, beta=2, alpha=0.5),
        "max_pool_ties": lambda x: F.max_pool2d(x, 3, 2, 1, ceil_mode=True),
        "max_pool_dilated": lambda x: F.max_pool2d(x, 2, 1, dilation=2),
        "max_pool_no_channels": lambda x: F.max_pool1d(x.flatten(1), 7),
        "max_pool_3d": lambda x: F.max_pool3d(x[:, None], 2),
        "last_window_in_padding": lambda x: F.avg_pool2d(x, 2, 2, 1, True) + F.max_pool2d(x, 2, 2, 1, ceil_mode=True),
        "avg_pool_uncounted": lambda x: F.avg_pool2d(x, 3, 2, 1, ceil_mode=True, count_include_pad=False),
        "avg_pool_divisor": lambda x: F.avg_pool2d(x, 3, 2, 1, ceil_mode=True, divisor_override=5),
        "adaptive_global": lambda x: F.adaptive_avg_pool2d(x, 1) + F.adaptive_max_pool2d(x, 1),
        "adaptive_even": lambda x: F.adaptive_avg_pool2d(x, (3, 5)) + F.adaptive_max_pool2d(x, (3, None)),
        "adaptive_uneven": lambda x: F.adaptive_avg_pool2d(x, (4, 7)),
    },
    "pooling": pooling_sweep(),
    "normalization": {
        "batch": lambda x: F.batch_norm(x, None, None, x.new_tensor([1, 2, -1, 0]), training=True),
        "batch_of_rows": lambda x: F.batch_norm(x.view(-1, 5), None, None, training=True, eps=0.1).view_as(x),
        "instance": F.instance_norm,
        "group": lambda x: F.group_norm(x, 2, x.new_tensor([1, 2, -1, 0]), x.new_tensor([3, 2, 1, 0])),
        "group_of_rows": lambda x: F.group_norm(x.flatten(1), 8),
        "layer": lambda x: F.layer_norm(x, (6, 5)) + F.layer_norm(x, (5,), bias=x.new_ones(5)),
        "large_mean": lambda x: F.layer_norm(x + 1000, (4, 6, 5)),
        "rms": lambda x: F.rms_norm(x, (5,), eps=1e-6),
        "local_response": lambda x: F.local_response_norm(x, 3, 0.5) + F.local_response_norm(x, 2, 0.1, 0.5, 2),
    },
    "resize": {
        "nearest": lambda x: F.interpolate(x, scale_factor=(2, 3)),
        "nearest_sizes": lambda x: F.interpolate(x, (4, 13)),
        "nearest_fraction": lambda x: F.interpolate(x, scale_factor=1.7),
        "nearest_exact": lambda x: F.interpolate(x, (9, 2), mode="nearest-exact"),
        "nearest_3d": lambda x: F.interpolate(x[:, None], (2, 6, 10)),
        "bilinear": lambda x: F.interpolate(x, scale_factor=2, mode="bilinear"),
        "bilinear_fraction": lambda x: F.interpolate(x, scale_factor=(0.5, 1.7), mode="bilinear"),
        "bilinear_corners": lambda x: F.interpolate(x, (1, 12), mode="bilinear", align_corners=True),
        "trilinear": lambda x: F.interpolate(x[:, None], (3, 7, 1), mode="trilinear"),
        "bicubic": lambda x: F.interpolate(x, (11, 3), mode="bicubic"),
        "bicubic_corners": lambda x: F.interpolate(x, scale_factor=1.5, mode="bicubic", align_corners=True),
        "antialias": lambda x: sum(F.interpolate(x, (2, 8), mode=m, antialias=True) for m in ("bilinear", "bicubic")),
        "area": lambda x: F.interpolate(x, (4, 2), mode="area"),
        "long_corners": lambda x: F.interpolate(long_rows(x), 240, mode="linear", align_corners=True),
        "long_odd": lambda x: F.interpolate(long_rows(x), 173, mode="linear"),
        "long_shrunk": lambda x: F.interpolate(long_rows(x), 37, mode="linear") + F.interpolate(long_rows(x), 37),
    },
    "losses": {
        "mse": lambda x: F.mse_loss(x, x.flip(1), reduction="none"),
        "l1": lambda x: F.l1_loss(x, x.flip(1), reduction="none"),
        "smooth_l1": lambda x: F.smooth_l1_loss(x, x.flip(1), reduction="none", beta=0.5),
        "huber": lambda x: F.huber_loss(x, x.flip(1), reduction="none", delta=2.0),
        "bce": lambda x: F.binary_cross_entropy(x.sigmoid(), x.flip(1).sigmoid(), reduction="none"),
        "bce_saturated": lambda x: F.binary_cross_entropy(x.clamp(0, 1), (x > 0).to(x.dtype), reduction="none"),
        "bce_logits": lambda x: F.binary_cross_entropy_with_logits(
            x * 30, x.flip(1).sigmoid(), x.new_full([1], 0.1), reduction="none", pos_weight=x.new_full([5], 2)
        ),
        "soft_targets": lambda x: F.cross_entropy(x, x.flip(1).softmax(1), reduction="none", label_smoothing=0.2),
        "kl": lambda x: F.kl_div(x.log_softmax(1), x.flip(1).softmax(1), reduction="none"),
    },
}


def examples(count):
    """Half of the numbers lie on the functions' kinks and tie with others."""
    special = torch.tensor([-3, -1, -0.5, 0, 0.5, 1, 3, 6])[torch.randint(8, (count, *SHAPE))]
    return torch.where(torch.rand(special.shape) < 0.5, special, torch.randn(special.shape) * 2)


class Group(nn.Module):
    """Each function has a parameter and an output of its own, so that a failure names it."""

    def __init__(self, name):
        super().__init__()
        self.functions = GROUPS[name]
        self.scales = nn.ParameterDict({name: torch.ones(SHAPE) for name in self.functions})
        for name, function in self.functions.items():
            self.register_buffer(f"{name}_weights", torch.randn(function(examples(2)).shape[1:]), persistent=False)

    def forward(self, x):
        outputs = {name: function(x * self.scales[name]) for name, function in self.functions.items()}
        terms = [(output * getattr(self, f"{name}_weights")).flatten(1).sum(1) for name, output in outputs.items()]
        return {"loss": sum(terms).mean(), **outputs}
