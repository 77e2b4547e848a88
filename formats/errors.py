class InputError(Exception):
    """Input that cannot be used. The message names the cause, in words fit for a user."""
