"""The whole of prediction as one ONNX graph: torch code, traced piece by piece and joined with loops."""
