from stand_ins import home, settings  # noqa: F401
