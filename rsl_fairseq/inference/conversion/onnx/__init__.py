"""Export to ONNX: the two graphs of a model, and the program that translates with them."""
