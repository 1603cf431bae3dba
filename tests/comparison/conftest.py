# These helpers need PyTorch, and have no examples to run.
collect_ignore = ["architectures.py", "port.py"]
