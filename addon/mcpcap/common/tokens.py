"""An estimate of the tokens in a text, with no tokenizer.

A tokenizer splits where the kind of character changes, and splits rare letters more than common ones. So each pair of
neighbouring characters has a cost, by their classes, and a character beyond ASCII has one more, by its first byte.
The costs are in hundredths of a token. `scripts/fit-tokens` fits them to o200k.
"""

# The bytes that continue a character in UTF-8.
INNER = bytes(range(0x80, 0xC0))

# The first is for all other signs. The last two are accented Latin, and every other script.
CLASSES = (
    *(b"", b".,:;", b"\"'", b"-_/", b"()[]{}<>", b" \t", b"\n\r", b"0123456789", b"ABCDEFGHIJKLMNOPQRSTUVWXYZ"),
    *(b"aiu", b"eoy", b"hnrst", b"cdflmp", b"bgjkqvwxz", bytes(range(0xC0, 0xCE)), bytes(range(0xCE, 0x100))),
)
# First a row for each class, with a column for the class that follows. Then the first bytes from 0xC0 up.
_COSTS = """
   8  30  13  43  85  59  49  95  83  27  82 102 124  92  70  66
  95   2  64  44  35  60  85  70  59  28  27  58 129   9  70  68
  85  13  29  55  50  49  49  80  57  90  70  39  60  90  70  83
  44 103  67   1  90  53  33 130  50  49  49  15  85  37  70  79
  81  12  33 111  17  55   0 124  43  79   7  40  71  96  63  51
  65  14  57 100  76   1  79 135   2  32  51   0   0  58   0   0
  78  68  69  29  63  69   4  58  70  52  56  99 116 103  70  67
 152 106  81  61  20  41 120  31 122  61  61 126 153 107  70  71
  65 110  71  46  73  26 151 126  22  27  45   0  98  74  52  27
  59  47  72  54  90  86  66  77 129  63   0   4   0   5   4   0
  54  75  55  74  19  23  83  87  22   0  23   0   0   9   0   0
   9  49  36  62  37  44  98  51  37  39  27   0  20  15   0   0
  54  55  82  70  26  19  72  36  32  17  12   7  22  58   0   0
  59 100  77  49  45  56  84 145 170   3  27   0  26  27  60   0
  56  73  68  70  69  17  70  71  62   0   0   7  45  75   0   0
  68  46  94  86  52   0  68  70  55   0   2   0   0  21  21   0
 170 170 109  78  32 187  68 170 170 170 171 170 170 170  25  69
  41   4 170 170 169  18 114  43  18  50 118  52 170 170 170 170
  38  33  45  61  23  70  37 117 139 167 209  62  19 126 180 151
 211 250 250 250 250 250 250 250 250 250 250 250 250 250 250 250
"""

_PAIR_COSTS = bytes(map(int, _COSTS.split()[:256]))
_FIRST_BYTE_COSTS = bytes(0xC0) + bytes(map(int, _COSTS.split()[256:]))
_CLASSED = {byte: n for n, members in enumerate(CLASSES) for byte in members}
_CLASS_OF = bytes(_CLASSED.get(byte, 0) for byte in range(256))
_ALL_BUT_FIRST_BYTES = bytes(range(0xC0))
_RARE_COST = 130


def pairs(text: bytes) -> bytes:
    """For each character, 16 times the class of the one before, plus its own. As one integer, a shift does them all."""
    classes = text.translate(_CLASS_OF, INNER)
    number = int.from_bytes(classes)
    return (number | number >> 4).to_bytes(len(classes))


def estimate(text: bytes) -> int:
    """Never more than the bytes, since no token is shorter than one."""
    cost = sum(pairs(text).translate(_PAIR_COSTS))
    if not text.isascii():
        wide = text.translate(_FIRST_BYTE_COSTS, _ALL_BUT_FIRST_BYTES)
        # In prose, characters recur. Where most of them don't, as in a code table, they are rare ones.
        distinct = sum(each > "\x7f" for each in set(text.decode(errors="ignore")))
        cost += sum(wide) + _RARE_COST * max(0, 2 * distinct - len(wide))
    return min(len(text), -(-cost // 100))
