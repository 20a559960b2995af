"""The describer: SmolVLM, a small vision-language model, run here without PyTorch."""
