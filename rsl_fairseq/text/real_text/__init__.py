"""Real text on its way through a model, the same with torch and with an ONNX export.

    line -> blocks -> sentences -> plain text and what was taken out -> the model -> restored line

`translation` drives the steps. What they promise holds whatever the model writes.
"""
