from fastelm._tables.numbers import read_numbers as read_numbers
