from fastelm._files.source import refusing_damage as refusing_damage
from fastelm._tables.messages import naming as naming
