"""Writes a tail for `seam pack --post`, so that the daemon sends answers and not raw heads.

python tails.py yolo|ctc|pooling OUT.onnx
"""

import sys

import onnx

TAILS = {
    # From YOLOv8's [1, 4 + classes, anchors], with boxes as centre and size, to rows of
    # (x1, y1, x2, y2, score, class), best first.
    "yolo": """(float[1, fields, anchors] head) => (float[count, 6] detections)
    <int64[1] zero = {0}, int64[1] one = {1}, int64[1] two = {2}, int64[1] four = {4},
     int64[1] end = {1000000}, int64[1] most = {100}, float[1] overlap = {0.45},
     float[1] least = {0.25}, float half = {0.5}> {
        box_rows = Slice(head, zero, four, one)
        boxes = Transpose<perm = [0, 2, 1]>(box_rows)
        scores = Slice(head, four, end, one)
        kept = NonMaxSuppression<center_point_box = 1>(boxes, scores, most, overlap, least)
        kept_scores = GatherND(scores, kept)
        count = Shape(kept_scores)
        score, order = TopK(kept_scores, count)
        ordered = Gather(kept, order)
        image, label, anchor = Split<axis = 1>(ordered)
        all_boxes = Squeeze(boxes, zero)
        box = GatherND(all_boxes, anchor)
        centre = Slice(box, zero, two, one)
        size = Slice(box, two, four, one)
        radius = Mul(size, half)
        first = Sub(centre, radius)
        second = Add(centre, radius)
        score_column = Unsqueeze(score, one)
        label_column = Cast<to = 1>(label)
        detections = Concat<axis = 1>(first, second, score_column, label_column)
    }""",
    # From one line's [1, frames, classes], where class 0 is the blank, to its labels.
    "ctc": """(float[1, frames, classes] logits) => (int64[length] labels)
    <int64[1] flat = {-1}, int64[1] zero = {0}> {
        best_row = ArgMax<axis = 2, keepdims = 0>(logits)
        best = Reshape(best_row, flat)
        all_but_last = Slice(best, zero, flat)
        before = Concat<axis = 0>(zero, all_but_last)
        repeated = Equal(best, before)
        blank = Equal(best, zero)
        dropped = Or(repeated, blank)
        keep = Not(dropped)
        labels = Compress(best, keep)
    }""",
    # sentence-transformers' mean pooling and normalisation.
    "pooling": """(float[batch, seq, width] last_hidden_state, int64[batch, seq] attention_mask)
    => (float[batch, width] embedding) <int64[1] one = {1}, int64[1] two = {2}> {
        weights = Cast<to = 1>(attention_mask)
        column = Unsqueeze(weights, two)
        masked = Mul(last_hidden_state, column)
        total = ReduceSum<keepdims = 0>(masked, one)
        embedding = LpNormalization<axis = 1>(total)
    }""",
}


def write_tail(kind: str, path: str) -> None:
    text = f'<ir_version: 8, opset_import: ["" : 17]> {kind} {TAILS[kind]}'
    onnx.save(onnx.parser.parse_model(text), path)


if __name__ == "__main__":
    write_tail(*sys.argv[1:])
