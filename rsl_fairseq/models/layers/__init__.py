"""The layers of the architectures, in pure torch. Tensors are batch first."""
