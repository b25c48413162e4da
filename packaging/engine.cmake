# Read by llama.cpp's own project() call. The Python package forces this library on and never
# loads it, and it is half of the build.
set(LLAMA_BUILD_COMMON OFF)
