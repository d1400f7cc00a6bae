from fastelm._files.source import refusing_damage as refusing_damage
