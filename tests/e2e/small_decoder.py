"""A decoder of one layer, with the inputs and outputs that optimum gives one."""

import json

import numpy as np

from conftest import write_model

VOCABULARY, WIDTH, END = 50, 16, 7

GRAPH = """(
    int64[batch_size, sequence_length] input_ids,
    float[batch_size, 1, past_sequence_length, 16] "past_key_values.0.key",
    float[batch_size, 1, past_sequence_length, 16] "past_key_values.0.value",
    int64[batch_size, "past_sequence_length + sequence_length"] attention_mask,
    int64[batch_size, sequence_length] position_ids
) => (
    float[batch_size, sequence_length, 50] logits,
    float[batch_size, 1, "past_sequence_length + sequence_length", 16] "present.0.key",
    float[batch_size, 1, "past_sequence_length + sequence_length", 16] "present.0.value"
) <int64 zero = {0}, int64 one = {1}, int64 two = {2}, int64[1] second = {1},
   int64[2] middle = {1, 2}, float open = {0}, float closed = {-3.4028235e38}> {
    of_token = Gather(tokens, input_ids)
    of_position = Gather(positions, position_ids)
    x = Add(of_token, of_position)
    head = Unsqueeze(x, second)
    q = MatMul(head, to_query)
    k = MatMul(head, to_key)
    v = MatMul(head, to_value)
    "present.0.key" = Concat<axis = 2>("past_key_values.0.key", k)
    "present.0.value" = Concat<axis = 2>("past_key_values.0.value", v)

    past_shape = Shape("past_key_values.0.key")
    past = Gather(past_shape, two)
    present_shape = Shape("present.0.key")
    total = Gather(present_shape, two)
    askers = Range(past, total, one)
    asker = Unsqueeze(askers, second)
    asked = Range(zero, total, one)
    is_earlier = LessOrEqual(asked, asker)
    is_given = Cast<to = 9>(attention_mask)
    is_real = Unsqueeze(is_given, middle)
    is_seen = And(is_earlier, is_real)
    mask = Where(is_seen, open, closed)

    keys = Transpose<perm = [0, 1, 3, 2]>("present.0.key")
    scores = MatMul(q, keys)
    masked = Add(scores, mask)
    weights = Softmax<axis = -1>(masked)
    mixed = MatMul(weights, "present.0.value")
    attended = Squeeze(mixed, second)
    hidden = Add(x, attended)
    logits = MatMul(hidden, to_logits)
}"""


def write_decoder(folder, **settings):
    random = np.random.default_rng(5)
    shapes = {
        "tokens": (VOCABULARY, WIDTH),
        "positions": (256, WIDTH),
        "to_query": (WIDTH, WIDTH),
        "to_key": (WIDTH, WIDTH),
        "to_value": (WIDTH, WIDTH),
        "to_logits": (WIDTH, VOCABULARY),
    }
    weights = {name: np.float32(random.normal(0, 0.5, shape)) for name, shape in shapes.items()}
    folder.mkdir()
    write_model(folder / "model.onnx", GRAPH, **weights)
    (folder / "generation_config.json").write_text(json.dumps({"eos_token_id": END, **settings}))
    return folder


def prompt_of(length, max_new_tokens):
    ids = np.random.default_rng(length).integers(END + 1, VOCABULARY, (1, length))
    return {"input_ids": ids, "max_new_tokens": np.array([max_new_tokens])}
