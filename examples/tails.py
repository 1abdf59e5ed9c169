"""Writes a tail for `seam pack --post`, so that the daemon sends answers and not raw heads.

python tails.py yolo|ctc|pooling OUT.onnx
"""

import sys

import onnx

TAILS = {
    # From YOLOv8's [rows, 4 + classes, anchors], with boxes as centre and size, to
    # (x1, y1, x2, y2, score, class) in the picture's own pixels, best first, and each one's row.
    # A request may send its own `min_score` and `max_overlap`.
    "yolo": """(float[rows, fields, anchors] head, float[pictures, 2] image_scale,
     float[pictures, 2] image_offset, float[1] min_score = {0.25}, float[1] max_overlap = {0.45})
    => (float[count, 6] detections, int64[count] detection_rows)
    <int64[1] zero = {0}, int64[1] one = {1}, int64[1] two = {2}, int64[1] four = {4},
     int64[1] end = {1000000}, int64[1] most = {100}, float half = {0.5}> {
        all_scores = Slice(head, four, end, one)
        best = ReduceMax<axes = [0, 1], keepdims = 0>(all_scores)
        promising = Greater(best, min_score)
        candidates = Compress<axis = 2>(head, promising)
        box_rows = Slice(candidates, zero, four, one)
        boxes = Transpose<perm = [0, 2, 1]>(box_rows)
        scores = Slice(candidates, four, end, one)
        kept = NonMaxSuppression<center_point_box = 1>(boxes, scores, most, max_overlap, min_score)
        kept_scores = GatherND(scores, kept)
        count = Shape(kept_scores)
        score, order = TopK(kept_scores, count)
        ordered = Gather(kept, order)
        row, label, anchor = Split<axis = 1>(ordered)
        place = Concat<axis = 1>(row, anchor)
        box = GatherND(boxes, place)
        detection_rows = Squeeze(row, one)
        geometry = Shape<end = 1>(image_scale)
        picture = Mod(detection_rows, geometry)
        scale = Gather(image_scale, picture)
        offset = Gather(image_offset, picture)
        fitted_centre = Slice(box, zero, two, one)
        shifted = Sub(fitted_centre, offset)
        centre = Div(shifted, scale)
        fitted_size = Slice(box, two, four, one)
        size = Div(fitted_size, scale)
        radius = Mul(size, half)
        first = Sub(centre, radius)
        second = Add(centre, radius)
        score_column = Unsqueeze(score, one)
        label_column = Cast<to = 1>(label)
        detections = Concat<axis = 1>(first, second, score_column, label_column)
    }""",
    # From [rows, frames, classes], where class 0 is the blank, to each line's labels one after
    # another, and how many each line has.
    "ctc": """(float[rows, frames, classes] logits) => (int64[length] labels, int64[rows] lengths)
    <int64[1] last = {-1}, int64[1] zero = {0}, int64[1] one = {1}, int64[4] front = {0, 1, 0, 0}> {
        best = ArgMax<axis = 2, keepdims = 0>(logits)
        shifted = Pad(best, front)
        before = Slice(shifted, zero, last, one)
        repeated = Equal(best, before)
        blank = Equal(best, zero)
        dropped = Or(repeated, blank)
        keep = Not(dropped)
        keep_flat = Reshape(keep, last)
        labels = Compress(best, keep_flat)
        counted = Cast<to = 7>(keep)
        lengths = ReduceSum<keepdims = 0>(counted, one)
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
