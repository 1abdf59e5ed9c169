"""Nodes whose attributes atc's parser loses or refuses, on the stand-in that does the same."""

import json
from dataclasses import dataclass, field

import pytest

from conftest import floats, write_model
from project import Project

SDK = "standin/ascend-310b"


@dataclass
class Form:
    """`nodes` makes y of t, which has `shape`. `on_cpu` is the operator that leaves the chip."""

    shape: tuple[int, ...]
    nodes: str
    on_cpu: str = ""
    opset: int = 17
    constants: str = ""
    weights: dict[str, tuple[int, ...]] = field(default_factory=dict)


def recurrent(op: str, attributes: str, *, stays: bool) -> Form:
    rows = 12 if op == "GRU" else 16
    return Form(
        (5, 1, 3),
        f"y = {op}<hidden_size = 4{attributes}>(t, w, r)",
        on_cpu="" if stays else op,
        weights={"w": (1, rows, 3), "r": (1, rows, 4)},
    )


def resize(attributes: str, scales: str, *, stays: bool) -> Form:
    rank = scales.count(",") + 1
    return Form(
        (1, 2, 5, 5)[:rank],
        f'y = Resize<{attributes}>(t, "", s)',
        on_cpu="" if stays else "Resize",
        constants=f"float[{rank}] s = {{{scales}}}",
    )


IMAGE, VOLUME = (1, 2, 6, 6), (1, 2, 4, 4, 4)
ASYMMETRIC = 'coordinate_transformation_mode = "asymmetric"'
PYTORCH = f'{ASYMMETRIC}, nearest_mode = "floor"'
LOWER = 'kernel_shape = [2, 2], auto_pad = "SAME_LOWER"'
FORMS = {
    "gru_of_pytorch": recurrent("GRU", ", linear_before_reset = 1", stays=True),
    "gru_reset_first": recurrent("GRU", "", stays=False),
    "gru_clip": recurrent("GRU", ", linear_before_reset = 1, clip = 0.1", stays=False),
    "lstm_usual": recurrent("LSTM", ', activations = ["Sigmoid", "Tanh", "Tanh"]', stays=True),
    "lstm_reordered": recurrent("LSTM", ', activations = ["Tanh", "Tanh", "Sigmoid"]', stays=False),
    "lstm_clip": recurrent("LSTM", ", clip = 0.1", stays=False),
    "lstm_input_forget": recurrent("LSTM", ", input_forget = 1", stays=False),
    "gemm_alpha": Form((2, 3), "y = Gemm<alpha = 0.5, transB = 1>(t, w)", weights={"w": (4, 3)}),
    "old_log_softmax": Form((2, 3, 4), "y = LogSoftmax(t)", opset=11),
    "old_hardmax": Form((2, 3, 4), "y = Hardmax<axis = 1>(t)", opset=12),
    "dilated_pool": Form(
        IMAGE, "y = MaxPool<kernel_shape = [2, 2], dilations = [2, 2]>(t)", "MaxPool"
    ),
    "max_pool_lower": Form(IMAGE, f"y = MaxPool<{LOWER}>(t)"),
    "average_pool_lower": Form(IMAGE, f"y = AveragePool<{LOWER}>(t)"),
    "average_pool_3d": Form(
        VOLUME, 'y = AveragePool<kernel_shape = [3, 3, 3], auto_pad = "SAME_UPPER">(t)'
    ),
    "average_pool_counts_pads": Form(
        IMAGE,
        "y = AveragePool<kernel_shape = [3, 3], pads = [1, 1, 1, 1], count_include_pad = 1>(t)",
    ),
    "wide_pool_rounds_up": Form(
        (1, 1, 20, 20),
        "y = MaxPool<kernel_shape = [16, 16], strides = [3, 3], ceil_mode = 1>(t)",
        "MaxPool",
    ),
    "global_max_3d": Form(VOLUME, "y = GlobalMaxPool(t)"),
    "nearest_of_pytorch": resize(PYTORCH, "1, 1, 3, 3", stays=True),
    "nearest_1d": resize(PYTORCH, "1, 1, 3", stays=True),
    "nearest_half_pixel": resize('mode = "nearest"', "1, 1, 3, 2", stays=True),
    "nearest_doubles": resize(ASYMMETRIC, "1, 1, 2, 2", stays=True),
    "nearest_rounds": resize(ASYMMETRIC, "1, 1, 3, 3", stays=False),
    "nearest_half_pixel_floor": resize('nearest_mode = "floor"', "1, 1, 2, 2", stays=False),
    "nearest_channels": resize(PYTORCH, "1, 2, 1, 1", stays=False),
    "linear": resize('mode = "linear"', "1, 1, 2, 2", stays=True),
    "linear_fraction": resize('mode = "linear"', "1, 1, 1.5, 1.5", stays=False),
    "cubic_coefficient": resize('mode = "cubic", cubic_coeff_a = -0.25', "1, 1, 2, 2", stays=False),
    "output_shape": Form(
        (1, 2, 3, 3),
        """u = ConvTranspose<kernel_shape = [3, 3], strides = [2, 2], output_shape = [6, 6]>(t, w)
        y = ConvTranspose<kernel_shape = [3, 3]>(u, w)""",
        weights={"w": (2, 2, 3, 3)},
    ),
    "shape_of_some_axes": Form(
        (2, 3, 4), "s = Shape<start = 1>(t) c = ConstantOfShape(s) y = Add(t, c)"
    ),
    # The parser refuses the rest.
    "bare_transpose": Form((2, 3, 4), "u = Transpose(t) y = Tanh(u)"),
    "bare_conv": Form(IMAGE, "y = Conv(t, w)", weights={"w": (2, 2, 3, 3)}),
    "bare_conv_transpose": Form(IMAGE, "y = ConvTranspose(t, w)", weights={"w": (2, 2, 3, 3)}),
    "same_conv_3d": Form(
        VOLUME,
        'y = Conv<kernel_shape = [3, 3, 3], auto_pad = "SAME_UPPER">(t, w)',
        weights={"w": (2, 2, 3, 3, 3)},
    ),
    "last_arg_max": Form((2, 3), "y = ArgMax<select_last_index = 1>(t)", "ArgMax"),
    "gather_by_batch": Form(
        (2, 3), "y = GatherND<batch_dims = 1>(t, i)", "GatherND", constants="int64[2, 1] i = {2, 0}"
    ),
    "scatter_product": Form(
        (2, 3),
        'y = ScatterND<reduction = "mul">(t, i, w)',
        "ScatterND",
        constants="int64[1, 1] i = {1}",
        weights={"w": (1, 3)},
    ),
    "other_selu": Form((2, 3), "y = Selu<alpha = 2.0, gamma = 3.0>(t)"),
    "unbounded_clip": Form((2, 3), "u = Clip(t) y = Tanh(u)"),
    "block_of_one": Form(IMAGE, "u = DepthToSpace<blocksize = 1>(t) y = Tanh(u)"),
}


def write_form(project: Project, form: Form) -> None:
    constants = f"<{form.constants}>" if form.constants else ""
    graph = f"(float{list(form.shape)} x) => (y) {constants} {{ t = Tanh(x) {form.nodes} }}"
    weights = {name: floats(*shape) / 2 for name, shape in form.weights.items()}
    write_model(project.model, graph, form.opset, **weights)
    project.record({"x": floats(*form.shape)})


@pytest.mark.parametrize("name", FORMS)
def test_the_answer_is_right_and_atc_refuses_nothing(project: Project, name: str) -> None:
    form = FORMS[name]
    write_form(project, form)
    plan = project.pack()
    project.assert_verifies()
    assert [layer["op"] for layer in plan["fallbacks"]] == form.on_cpu.split()
    assert "ran 1 time;" in plan["conversion"][-1]


def test_the_plan_names_the_attribute_and_try_overrules_it(project: Project) -> None:
    write_form(project, FORMS["lstm_clip"])
    shown = project.seam("plan", project.model, "--target", project.target, "--json").stdout
    assert "clip" in json.loads(shown)["fallbacks"][0]["reason"]
    assert not project.pack("--try", "LSTM")["fallbacks"]
    assert project.seam("verify", project.bundle, project.cases).returncode == 1
