# Writes commit.cc, and leaves it alone if it would not change.
execute_process(COMMAND git -C "${SOURCE}" describe --always --dirty --abbrev=12
  OUTPUT_VARIABLE commit OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
if(NOT commit)
  set(commit unknown)
endif()
file(CONFIGURE OUTPUT commit.cc
  CONTENT "namespace seam {\nextern const char kCommit[] = \"${commit}\";\n}\n")
