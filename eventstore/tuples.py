"""`NamedTuple` without importing typing, which would add a tenth to the time of every hook call."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import NamedTuple as NamedTuple
else:
    from collections import namedtuple

    class _Fields(type):
        def __new__(cls, name, bases, namespace):
            declared = super().__new__(cls, name, (), namespace)
            if not bases:
                return declared
            fields = list(declared.__annotations__)
            defaults = [namespace[field] for field in fields if field in namespace]
            return namedtuple(name, fields, defaults=defaults, module=namespace["__module__"])

    class NamedTuple(metaclass=_Fields):
        """Fields and defaults only: methods are not carried over."""
