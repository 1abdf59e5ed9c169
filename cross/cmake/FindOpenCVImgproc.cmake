# OpenCV's core and imgproc. Its own CMake package comes only with all the other modules.
find_path(OpenCVImgproc_INCLUDE_DIR opencv2/imgproc.hpp PATH_SUFFIXES opencv4 REQUIRED)
find_library(OpenCVImgproc_CORE opencv_core REQUIRED)
find_library(OpenCVImgproc_LIBRARY opencv_imgproc REQUIRED)

add_library(OpenCV::imgproc INTERFACE IMPORTED)
target_include_directories(OpenCV::imgproc INTERFACE "${OpenCVImgproc_INCLUDE_DIR}")
target_link_libraries(OpenCV::imgproc INTERFACE "${OpenCVImgproc_LIBRARY}" "${OpenCVImgproc_CORE}")
