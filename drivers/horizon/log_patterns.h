#ifndef SEAM_DRIVERS_HORIZON_LOG_PATTERNS_H_
#define SEAM_DRIVERS_HORIZON_LOG_PATTERNS_H_

#include "runtime/pack/convert/log_pattern.h"

namespace seam {

// What hb_mapper, hb_compile and a board's runtime print. Only a fatal line has a group: much else
// that looks like an error precedes a fallback or a retry.
inline constexpr LogPattern kHorizonLogPatterns[] = {
    {R"(The node name is (\S+) and the node type is)", "the converter refuses this use of it"},
    {R"(Name: (\S+) OpType:)", "the converter does not know it"},
    {R"(Not support layer name=(\S+))", "the converter does not support it"},
    {R"(nodes:\['([^']+)')", "the converter does not know its domain"},
    {R"((?i)not find an? implementation for the node (?:of )?([\w./]+))",
     "the converter cannot calibrate it"},
    {R"(HorizonRT not support these cpu operators: ?([\w ]+))",
     "the vendor's runtime has no kernel for it"},
    {R"((\w+) (?:only support 4 dim input|Not support this attribute))",
     "the converter refuses this use of it"},
    {R"(Pad currently only support 4-D and 5-D)", "a Pad has a rank below 4",
     "seam pack lifts it to rank 4, or runs it between the BPU's segments"},
    {R"(Pad operator only support dimension 2/3 padding)",
     "the converter left a Pad of the batch or the channels to the board's CPU, which has no such "
     "kernel",
     "seam pack rewrites it as a Concat, which the BPU runs"},
    {R"(error in pass: ?quantize_pad)", "the converter cannot quantise a Pad of this rank or axis",
     "seam pack rewrites the Pad, or runs it between the BPU's segments"},
    {R"(Reset batch_size=1)",
     "calibration first stacked eight samples, which a fixed shape, often a Concat's, refused",
     "nothing: the mismatch just above is harmless, and the tool went on with one sample at a "
     "time"},
    {R"(no node can execute on BPU)", "the converter would put nothing on the BPU",
     "serve the ONNX file on the CPU, or see seam plan for why"},
    {R"(maximum supported version is \d+)",
     "the model's opset or IR version is too new for the converter", "seam pack lowers it"},
    {R"(has dimensions of 0)", "an input has a variable size",
     "give seam pack the sizes with --dim"},
    {R"(can not find hbdk library)", "the converter is installed wrongly",
     "pip install 'setuptools<70' in its environment"},
};

}  // namespace seam

#endif  // SEAM_DRIVERS_HORIZON_LOG_PATTERNS_H_
