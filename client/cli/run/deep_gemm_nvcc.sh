#!/bin/sh
# Stands in for nvcc in DG_JIT_NVCC_COMPILER, which must name a single file. It finds the nvcc that
# DeepGEMM would have run, and runs that through `cubind cc`.

toolkit=${CUDA_HOME:-${CUDA_PATH:-}}
# The plug-in sets the first two, from what the job and DeepGEMM have chosen.
if [ -n "${CUBIND_DEEP_GEMM_NVCC:-}" ]; then
  nvcc=$CUBIND_DEEP_GEMM_NVCC
elif [ -n "${CUBIND_DEEP_GEMM_TOOLKIT:-}" ]; then
  nvcc=$CUBIND_DEEP_GEMM_TOOLKIT/bin/nvcc
elif [ -n "${DJ_JIT_NVCC_COMPILER:-}" ]; then
  nvcc=$DJ_JIT_NVCC_COMPILER
elif [ -n "$toolkit" ]; then
  nvcc=${toolkit%/}/bin/nvcc
elif nvcc=$(command -v nvcc); then
  nvcc=${nvcc%/*/*}/bin/nvcc
else
  nvcc=/usr/local/cuda/bin/nvcc
fi

[ "$*" = --version ] && exec "$nvcc" --version
script=$(command -p readlink -f "$0") || exec "$nvcc" "$@"
# DeepGEMM writes each kernel to a folder with a random name.
export CUBIND_CC_TEMPORARY_SOURCE=1
exec "${script%/*/*/*}/bin/cubind-cc" "$nvcc" "$@"
