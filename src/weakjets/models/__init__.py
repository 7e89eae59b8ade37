"""The Keras models, their conversion to ONNX, and trained networks.

`trained_network` and `onnx_session` import no Keras, so that scoring starts quickly.
"""
