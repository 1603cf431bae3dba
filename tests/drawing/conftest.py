# These helpers need PyTorch, and have no examples to run.
collect_ignore = ["research_models.py", "survey.py"]
