# Packages a tree from `./dev install`, whose build fetches from conda-forge and so cannot run in
# Nix's sandbox:
#
#   ./dev install out/prefix
#   NIXPKGS_ALLOW_UNFREE=1 nix-build -E '(import <nixpkgs> {}).callPackage ./deploy/nix {}'
{
  lib,
  stdenv,
  autoAddDriverRunpath,
  autoPatchelfHook,
  cudaPackages,
  makeWrapper,
  installedTree ? ../../out/prefix,
  # Its CUDA release may not be a later major one than the driver's.
  ptxas ? "${cudaPackages.cuda_nvcc}/bin/ptxas",
}:

stdenv.mkDerivation {
  pname = "cubind";
  version = "0.1.0";
  src = installedTree;

  nativeBuildInputs = [
    # libcuda.so.1 belongs to the system's driver, so it is found through the run path.
    autoAddDriverRunpath
    autoPatchelfHook
    makeWrapper
  ];

  dontConfigure = true;
  dontBuild = true;
  dontStrip = true;

  installPhase = ''
    runHook preInstall
    cp -r . "$out"
    wrapProgram "$out/bin/cubind" --set-default TRITON_PTXAS_PATH ${lib.escapeShellArg ptxas}
    runHook postInstall
  '';

  meta = {
    description = "Compile daemon for GPU kernels";
    mainProgram = "cubind";
    platforms = [ "x86_64-linux" ];
    # It has NVIDIA's assembler and libdevice in it.
    license = lib.licenses.unfree;
    sourceProvenance = [ lib.sourceTypes.binaryNativeCode ];
  };
}
