# ruff: noqa: F821
"""lit's settings. CTest passes -Dbuild=DIR and -Dllvm=DIR; lit injects `config` and `lit_config`."""

import os

import lit.formats

build = os.path.abspath(lit_config.params["build"])

config.name = "xtc"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir", ".test"]
config.excludes = ["Inputs"]
config.test_source_root = os.path.dirname(__file__)
config.test_exec_root = os.path.join(build, "test", "lit")
config.environment["PATH"] = os.pathsep.join(
    [os.path.join(build, "bin"), lit_config.params["llvm"], os.environ["PATH"]]
)
config.substitutions += [
    ("%{encode-onnx}", "protoc -I/usr/include --encode=onnx.ModelProto onnx/onnx.proto"),
    ("%{examples}", os.path.join(config.test_source_root, "..", "..", "examples")),
]
