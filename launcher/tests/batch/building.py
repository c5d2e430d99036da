"""What the cases are built from, on Paddle 2 and on Paddle 1.8 alike."""

import numpy as np
import paddle

try:
    from paddle import base
    from paddle.base.layer_helper import LayerHelper
except ImportError:
    from paddle import fluid as base
    from paddle.fluid.layer_helper import LayerHelper

static = base if base.__name__.endswith("fluid") else paddle.static
WIDTH = 4
SAMPLES = 9
_LENGTHS = [2, 1, 3, 4, 2, 1, 1, 3, 2]


def op(kind, out="Out", gives="float32", **arguments):
    """Adds an op, and gives its first output. Arguments that hold variables are its inputs."""
    helper = LayerHelper(kind)

    def is_input(value):
        first = value[0] if isinstance(value, list) and value else value
        return isinstance(first, base.framework.Variable)

    inputs = {name: value for name, value in arguments.items() if is_input(value)}
    outputs = {slot: helper.create_variable_for_type_inference(gives) for slot in out.split()}
    attributes = {name: value for name, value in arguments.items() if name not in inputs}
    helper.append_op(type=kind, inputs=inputs, outputs=outputs, attrs=attributes)
    return outputs[out.split()[0]]


def weight(*shape):
    create = getattr(static, "create_parameter", None) or base.layers.create_parameter
    return create(list(shape), "float32")


def frozen(value):
    copy = op("assign", gives=value.dtype, X=value)
    copy.stop_gradient = True
    return copy


class Batch:
    """Declares feeds as a case asks for them, and makes up their data."""

    def __init__(self):
        self._rng = np.random.RandomState(1)
        self._samples = {}

    def feed(self, *shape, below=None, least=0, steps=False, first=-1):
        """Floats between 0.1 and 0.9, or whole numbers below a bound."""
        name = f"feed_{len(self._samples)}"
        dtype = "float32" if below is None else "int64"

        def sample(length):
            size = [length if steps else 1, *(WIDTH if each < 0 else each for each in shape)]
            if below is None:
                return self._rng.uniform(0.1, 0.9, size).astype(dtype)
            return self._rng.randint(least, below, size).astype(dtype)

        self._samples[name] = steps, [sample(length) for length in _LENGTHS]
        return static.data(name, [first, *shape], dtype, lod_level=int(steps))

    def ids(self, *shape, below=WIDTH, **options):
        return self.feed(*shape, below=below, **options)

    def values(self, *shape, **options):
        """Numbers between 0 and 1 that follow from the weights, so that they have a gradient."""
        shifted = op(
            "elementwise_sub",
            X=self.feed(*shape, **options),
            Y=op("scale", X=weight(1), scale=0.05),
        )
        return op("sigmoid", X=op("scale", X=shifted, scale=5.0, bias=-2.5))

    def rows(self):
        return self.values(WIDTH)

    def cube(self):
        return self.values(WIDTH, WIDTH)

    def images(self, rank=2):
        return self.values(*[WIDTH] * (rank + 1))

    def steps(self, width=WIDTH):
        return self.values(width, steps=True)

    def data(self, part):
        fed = {}
        for name, (steps, samples) in self._samples.items():
            fed[name] = np.concatenate(samples[part])
            if steps:
                lengths = [[len(sample) for sample in samples[part]]]
                fed[name] = base.create_lod_tensor(fed[name], lengths, base.CPUPlace())
        return fed
