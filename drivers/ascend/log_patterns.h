#ifndef SEAM_DRIVERS_ASCEND_LOG_PATTERNS_H_
#define SEAM_DRIVERS_ASCEND_LOG_PATTERNS_H_

#include "runtime/pack/convert/log_pattern.h"

namespace seam {

// What atc and AscendCL print. The codes and their prefixes vary by release, and the texts do not.
inline constexpr LogPattern kAscendLogPatterns[] = {
    {R"(No parser is registered for Op \[(.+?), optype \[)",
     "atc has no parser for it at this opset"},
    {R"(No operator plugin is registered for Op: (.+?), optype:)",
     "atc has no parser for it at this opset"},
    {R"(No ONNX parser is registered for optype \[(?:.*::)?(\w+)\])", "atc has no parser for it"},
    {R"(IR for Op \[(.+?), optype \[.+?\]\], is not registered)", "atc has no definition of it"},
    {R"(No supported Ops kernel and engine are found for \[(.+?)\], optype)",
     "the chip has no kernel for it",
     "if that is a plain Conv2D, install CANN's operator package for the chip; otherwise seam pack "
     "moves it to the CPU"},
    {R"(Failed to compile Op (\S+)\. oppath is)", "its kernel does not compile"},
    {R"(Optype \[(.+?)\] of Ops kernel \[.+?\] is unsupported)",
     "the chip's kernel does not take these types or shapes"},
    {R"(E16005)", "the model imports a second opset, even if unused", "seam pack removes it"},
    {R"(E10001)", "a flag of atc's has a wrong value",
     "see the line; seam info on the board prints --soc and --host-cpu"},
    {R"(E10016)", "a flag names an input or node that the model lacks",
     "take the names from seam info MODEL.onnx"},
    {R"(E1003[56])", "atc takes from 2 to 100 gears", "seam pack --dim divides them among files"},
    {R"(\b145013\b)", "the input's shape is none of the model's gears, and AscendCL pads nothing",
     "wrap the file with seam pack --rows and --pad-axis"},
    {R"(\b107002\b)", "the calling thread has no context",
     "call aclrtSetCurrentContext on every thread, as seam serve does"},
    {R"(\b545001\b)", "the model does not load: it is for another chip, or from a newer CANN",
     "convert it with the flags that seam info prints on the board"},
    {R"(\b(?:207001|207018|245000)\b)", "the device is out of memory",
     "use smaller buckets, or serve fewer models"},
};

}  // namespace seam

#endif  // SEAM_DRIVERS_ASCEND_LOG_PATTERNS_H_
