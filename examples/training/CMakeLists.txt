cmake_minimum_required(VERSION 3.20)
project(training CXX)

find_package(cubind 0.1 REQUIRED)
find_package(CUDAToolkit REQUIRED)  # For a context and memory. cubind needs none of it.

# Only the build needs Python. The program compiles this IR for whichever GPU it finds.
set(arguments "*fp32:16, *fp32:16, *fp32:16, i32, i32, i32:16, i32:16")
add_custom_command(
  OUTPUT ir/matmul.1.source ir/matmul.2.source
  COMMAND cubind::command compile "${CMAKE_CURRENT_SOURCE_DIR}/matmul.py" --kernel matmul
          --signature "${arguments}, 32" --signature "${arguments}, 64" --arch sm_80 -o ir
  DEPENDS matmul.py
  VERBATIM)

add_executable(train train.cc ir/matmul.1.source)
target_compile_features(train PRIVATE cxx_std_17)
target_compile_definitions(train PRIVATE IR_FOLDER="${CMAKE_CURRENT_BINARY_DIR}/ir")
target_link_libraries(train PRIVATE cubind::cubind CUDA::cuda_driver)
