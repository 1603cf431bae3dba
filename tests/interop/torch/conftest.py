# Without PyTorch, collecting a helper would leave it half imported for the tests that use it.
collect_ignore = ["comparing.py", "differential.py", "models.py", "trained.py"]
