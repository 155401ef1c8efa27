from lazynb.base import word_characters
from scripts.word_characters import tables


def test_the_table_is_what_its_generator_writes():
    for name, table in tables().items():
        assert getattr(word_characters, name).split() == table.split()
