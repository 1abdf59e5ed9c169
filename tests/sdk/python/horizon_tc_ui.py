"""Stands in for the vendor's runner of quantised ONNX models."""

import onnxruntime


def HB_ONNXRuntime(model_file, input_batch):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model_file, options)
