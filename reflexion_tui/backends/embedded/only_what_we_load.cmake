# llama-cpp-python forces this option on in CMake's cache, so no flag turns it off. A plain variable hides it.
set(LLAMA_BUILD_COMMON OFF)
