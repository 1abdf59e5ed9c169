// Does one conversion, or with any other word none, so that an emulator can count its instructions.
#include <string>

#include "tests/bench/boundary.h"

int main(int argc, char** argv) {
  const seam::Boundary boundary;
  const std::string which = argc > 1 ? argv[1] : "";
  if (which == "quantize") boundary.Quantize();
  if (which == "dequantize") boundary.Dequantize();
  if (which == "pad") boundary.Pad();
}
