import hashlib


def print_result(**arrays):
    """Prints a line that changes with any bit of the NumPy arrays."""
    digests = (f"{name}={hashlib.sha256(a.tobytes()).hexdigest()}" for name, a in arrays.items())
    print("result", *digests)
