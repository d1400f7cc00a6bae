# The types of the compiled module, in a file for each part of the bindings.
# Matrices are float64 and column-major unless a signature says otherwise.
from fastelm._core.batches import *
from fastelm._core.errors import *
from fastelm._core.explain import *
from fastelm._core.features import *
from fastelm._core.guided import *
from fastelm._core.kernel import *
from fastelm._core.readout import *
from fastelm._core.response import *
from fastelm._core.rows import *
from fastelm._core.running_sums import *
from fastelm._core.runtime import *
from fastelm._core.selection import *
from fastelm._core.solver import *
from fastelm._core.sums import *
from fastelm._core.warped import *
