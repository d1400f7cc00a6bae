from typing import TypeAlias

ResponseArrays: TypeAlias = None
