"""The backends `torch`, `onnxruntime`, `openvino`, `iree` and `litert`.

Each writes a case as Python source that needs only its library. The worker runs that source, and
`convcheck export` prints it, so an exported script does just what the backend did.
"""
