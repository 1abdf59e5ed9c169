find_program(GRPC_CPP_PLUGIN grpc_cpp_plugin REQUIRED)

# A library of the messages in the named files; with GRPC, of their services too.
function(seam_proto_library target)
  cmake_parse_arguments(PARSE_ARGV 1 arg GRPC "" "")
  add_library(${target} STATIC)
  foreach(name IN LISTS arg_UNPARSED_ARGUMENTS)
    set(outputs ${name}.pb.cc ${name}.pb.h)
    set(flags "--cpp_out=${PROJECT_BINARY_DIR}")
    if(arg_GRPC)
      list(APPEND outputs ${name}.grpc.pb.cc ${name}.grpc.pb.h)
      list(APPEND flags
        "--grpc_out=${PROJECT_BINARY_DIR}" "--plugin=protoc-gen-grpc=${GRPC_CPP_PLUGIN}")
    endif()
    add_custom_command(OUTPUT ${outputs}
      COMMAND "${Protobuf_PROTOC_EXECUTABLE}" "-I${PROJECT_SOURCE_DIR}" ${flags} proto/${name}.proto
      DEPENDS ${name}.proto VERBATIM)
    target_sources(${target} PRIVATE ${outputs})
  endforeach()
  set_target_properties(${target} PROPERTIES UNITY_BUILD OFF)
  target_include_directories(${target} SYSTEM PUBLIC "${PROJECT_BINARY_DIR}")
  target_link_libraries(${target} PUBLIC protobuf::libprotobuf)
endfunction()

seam_proto_library(seam_runtime_proto conversion horizon_bin manifest reference report)
seam_proto_library(seam_service_proto GRPC inference seam)
target_link_libraries(seam_service_proto PUBLIC seam_runtime_proto gRPC::grpc++)
