"""A model with a channel Pad, a Loop and a variable length."""

import numpy as np
import onnx

MODEL = """
<ir_version: 8, opset_import: ["" : 17]>
demo (float[batch, 4, 1, time] audio) => (float[batch, 8, 1, time] features)
<int64[8] more_channels = {0, 0, 0, 0, 0, 4, 0, 0}, int64 trips = {3}>
{
  [embed] embedded = Conv(audio, embed_weights)
  [widen] widened = Pad(audio, more_channels)
  [skip] start = Add(embedded, widened)
  [refine] features = Loop(trips, "", start) <body =
    step (int64 trip, bool go, float[?, 8, 1, ?] state) => (bool go_on, float[?, 8, 1, ?] next) {
      go_on = Identity(go)
      [mix] mixed = Conv(state, mix_weights)
      [squash] next = Tanh(mixed)
    }>
}
"""


def write_loop_model(path):
    random = np.random.default_rng(0)
    model = onnx.parser.parse_model(MODEL)
    for name, shape in {"embed_weights": (8, 4, 1, 1), "mix_weights": (8, 8, 1, 1)}.items():
        weights = random.normal(0, 0.4, shape).astype(np.float32)
        model.graph.initializer.append(onnx.numpy_helper.from_array(weights, name))
    onnx.save(model, path)
