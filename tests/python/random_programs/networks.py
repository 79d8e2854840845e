"""Linear algebra and the layers of neural networks, in NumPy and PyTorch."""

import numpy as np
import torch
from scipy import special
from torch.nn import functional

from .rounding import largest, moderate, narrow, require, wide
from .tensors import Tensors

torch.set_num_threads(1)


def through_torch(function, last=False):
    """On arrays. With `last`, they have their channels last."""

    def call(*arrays):
        tensors = [torch.tensor(np.ascontiguousarray(each)) for each in arrays]
        result = function(*(each.movedim(-1, 1) if last else each for each in tensors))
        return (result.movedim(1, -1) if last else result).detach().numpy()

    return call


def finite(x):
    v = moderate(x)
    require(np.isfinite(v))
    return v


def pooling(kind, kernel, stride, padding, exclusive, adaptive):
    if adaptive:
        return lambda x: getattr(functional, f"adaptive_{kind}_pool2d")(x, kernel)
    if kind == "max":
        return lambda x: functional.max_pool2d(x, kernel, stride, padding)
    return lambda x: functional.avg_pool2d(x, kernel, stride, padding, False, not exclusive)


class Networks(Tensors):
    def matmul(self, x, y, transpose_x=False, transpose_y=False):
        x, y = (
            v.mT if turn and v.ndim > 1 else v for v, turn in [(x, transpose_x), (y, transpose_y)]
        )
        return self.linear(np.matmul, x, y)

    def mul(self, x, y, rows):
        return self.linear(
            lambda a, b: np.tensordot(a, b, a.ndim - rows),
            x,
            y.reshape(*x.shape[rows:], y.shape[1]),
        )

    def cross(self, x, y, axis):
        a, b = finite(x), finite(y)
        return self.inexact(np.cross(a, b, axis=axis), x.dtype, largest(a) * largest(b))

    def cholesky(self, x, upper):
        factor = np.linalg.cholesky(finite(x))
        return self.inexact(factor.mT if upper else factor, x.dtype, 1)

    def triangular_solve(self, a, x, left, upper, transpose, unit):
        triangle = (np.triu if upper else np.tril)(finite(a))
        triangle = np.where(np.eye(len(a)), 1, triangle) if unit else triangle
        inverse = np.linalg.inv(triangle.T if transpose else triangle)
        y = inverse @ finite(x) if left else finite(x) @ inverse
        return self.inexact(y, x.dtype, np.abs(y).max(-2 if left else -1, keepdims=True, initial=0))

    def conv2d(self, x, w, strides, paddings, dilations, groups, layout):
        finite(w)  # Padding times infinity is left open.
        convolve = getattr(functional, f"conv{x.ndim - 2}d")

        def function(a, b):
            return convolve(a, b, None, strides, paddings, dilations, groups)

        return self.linear(through_torch(function, layout[-1] == "C"), x, w)

    conv3d = depthwise_conv2d = conv2d

    def conv(self, x, y, strides, paddings, dilations, groups, kind, layout, _, shape):
        finite(x), finite(y)
        last = layout[-1] == "C"
        size = [shape[0], shape[-1], *shape[1:-1]] if last else shape
        settings = strides, paddings, dilations, groups

        def function(a, b):
            if kind == "backward_data":
                return torch.nn.grad.conv2d_input(size, a, b, *settings)
            return torch.nn.grad.conv2d_weight(a, size, b, *settings)

        return self.linear(through_torch(function, last), x, y)

    def scaled_dot_product_attention(self, q, k, v, mask, is_causal):
        a, b, c = map(finite, (q, k, v))
        b, c = (each.repeat(q.shape[-3] // k.shape[-3], -3) for each in (b, c))
        scores = self.stray(a @ b.mT, q.dtype, np.sqrt(a**2 @ b.mT**2), 2) / np.sqrt(q.shape[-1])
        if mask is not None:
            scores = (
                np.where(mask, scores, -np.inf) if mask.dtype == bool else scores + finite(mask)
            )
        if is_causal:
            scores = np.where(np.tri(*scores.shape[-2:], dtype=bool), scores, -np.inf)
        weights = np.nan_to_num(special.softmax(scores, -1))
        return self.inexact(weights @ c, q.dtype, weights @ np.abs(c))

    def pool2d(self, x, kind, *window, exclusive, data_format, adaptive):
        pool = through_torch(pooling(kind, *window, exclusive, adaptive), data_format == "NHWC")
        if kind == "avg":
            return self.linear(pool, x, exact=False)
        return narrow(self.zeros(pool(wide(x))), x.dtype)

    def pool2d_grad(self, x, _, gradient, kind, *window, exclusive, data_format, adaptive):
        pool = pooling(kind, *window, exclusive, adaptive)
        back = through_torch(lambda a, b: torch.func.vjp(pool, a)[1](b)[0], data_format == "NHWC")
        finite(gradient)
        return self.discontinuous(self.linear(lambda b: back(finite(x), b), gradient, exact=False))

    def lp_pool2d(self, x, power, kernel, stride):
        pool = through_torch(lambda a: functional.lp_pool2d(a, power, kernel, stride))
        return self.inexact(pool(finite(x)), x.dtype, 1e-12)

    def resize(self, x, shape, mode):
        if mode == "nearest":
            rows, columns = (np.arange(m) * n // m for m, n in zip(shape, x.shape[2:], strict=True))
            return x[:, :, rows[:, None], columns]
        y = through_torch(lambda a: functional.interpolate(a, shape, mode=mode))(finite(x))
        return self.inexact(y, x.dtype, largest(wide(x)))

    def moments(self, x, axes):
        v = finite(x)
        mean = self.stray(
            v.mean(axes, keepdims=True), x.dtype, np.abs(v).mean(axes, keepdims=True), 1
        )
        return mean, ((v - mean) ** 2).mean(axes, keepdims=True)

    def normalised(self, x, mean, variance, scale, bias):
        factor = (1 if scale is None else finite(scale)) / np.sqrt(variance + 1e-5)
        y = (finite(x) - mean) * factor
        return self.inexact(y if bias is None else y + finite(bias), x.dtype, np.abs(y))

    def layer_norm(self, x, scale, bias, begin_norm_axis):
        require(x.size)
        mean, variance = self.moments(x, tuple(range(begin_norm_axis, x.ndim)))
        return self.normalised(x, mean, variance, scale, bias)

    def rms_norm(self, x, scale, begin_norm_axis):
        require(x.size)
        squares = (finite(x) ** 2).mean(tuple(range(begin_norm_axis, x.ndim)), keepdims=True)
        return self.normalised(x, 0, squares, scale, None)

    def batchnorm(self, x, *statistics, data_layout, is_test):
        axes = (0, 2, 3) if data_layout == "NCHW" else (0, 1, 2)
        scale, bias, *old = (np.expand_dims(finite(each), axes) for each in statistics)
        new = old if is_test else self.moments(x, axes)
        results = [self.normalised(x, *new, scale, bias)]
        if not is_test:
            running = [0.9 * a + 0.1 * b for a, b in zip(old, new, strict=True)]
            results += [self.inexact(each.ravel(), x.dtype) for each in new]
            results += [self.inexact(each.ravel(), x.dtype, 1) for each in running]
        return results

    def batch_norm_grad(self, gradient, x, *statistics, data_layout):
        axes = (0, 2, 3) if data_layout == "NCHW" else (0, 1, 2)
        scale, mean, variance = (np.expand_dims(finite(each), axes) for each in statistics)
        dy, factor = finite(gradient), 1 / np.sqrt(variance + 1e-5)
        centred = (finite(x) - mean) * factor
        dscale, dbias = (
            self.stray(
                v.sum(axes, keepdims=True), x.dtype, np.sqrt((v * v).sum(axes, keepdims=True))
            )
            for v in (dy * centred, dy)
        )
        terms = np.array([dy, *np.broadcast_arrays(-dbias, -centred * dscale)]) * scale * factor
        terms[1:] /= x.size / scale.size
        dx = self.inexact(terms.sum(0), x.dtype, np.abs(terms).sum(0))
        return [dx, narrow(dscale.ravel(), x.dtype), narrow(dbias.ravel(), x.dtype)]

    def logarithms(self, x, axes):
        require(x.size)
        shifted = moderate(x) - wide(x).max(axes, keepdims=True)
        shifted = self.stray(shifted, x.dtype, ulps=1)
        return shifted - np.log(np.exp(shifted).sum(axes, keepdims=True))

    def softmax(self, x, axes):
        return self.inexact(np.exp(self.logarithms(x, tuple(axes))), x.dtype, ulps=8)

    def log_softmax(self, x, axis):
        return self.inexact(self.logarithms(x, axis), x.dtype, 1)
