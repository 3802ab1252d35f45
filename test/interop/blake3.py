"""BLAKE3's plain hash with 32 bytes of output, which Python's standard library lacks. Slow, and for tests only."""

import struct

IV = (0x6A09E667, 0xBB67AE85, 0x3C6EF372, 0xA54FF53A, 0x510E527F, 0x9B05688C, 0x1F83D9AB, 0x5BE0CD19)
PERMUTATION = (2, 6, 3, 10, 7, 0, 4, 13, 1, 11, 12, 5, 9, 14, 15, 8)
COLUMNS = ((0, 4, 8, 12), (1, 5, 9, 13), (2, 6, 10, 14), (3, 7, 11, 15))
DIAGONALS = ((0, 5, 10, 15), (1, 6, 11, 12), (2, 7, 8, 13), (3, 4, 9, 14))
CHUNK_START, CHUNK_END, PARENT, ROOT = 1, 2, 4, 8
BLOCK, CHUNK, WORD = 64, 1024, 0xFFFFFFFF


def rotate(word, bits):
    return (word >> bits | word << 32 - bits) & WORD


def compress(chaining, block, counter, flags):
    v = [*chaining, *IV[:4], counter & WORD, counter >> 32, len(block), flags]
    message = struct.unpack("<16I", block.ljust(BLOCK, b"\0"))
    for _ in range(7):
        words = iter(message)
        for a, b, c, d in COLUMNS + DIAGONALS:
            for first, second in (16, 12), (8, 7):
                v[a] = v[a] + v[b] + next(words) & WORD
                v[d] = rotate(v[d] ^ v[a], first)
                v[c] = v[c] + v[d] & WORD
                v[b] = rotate(v[b] ^ v[c], second)
        message = [message[i] for i in PERMUTATION]
    return [v[i] ^ v[i + 8] for i in range(8)]


def subtree(data, first_chunk, root_flag):
    if len(data) > CHUNK:
        split = CHUNK
        while 2 * split < len(data):
            split *= 2
        children = subtree(data[:split], first_chunk, 0) + subtree(data[split:], first_chunk + split // CHUNK, 0)
        return struct.pack("<8I", *compress(IV, children, 0, PARENT | root_flag))
    chaining = IV
    for at in range(0, len(data) or 1, BLOCK):
        flags = (CHUNK_START if at == 0 else 0) | (CHUNK_END | root_flag if at + BLOCK >= len(data) else 0)
        chaining = compress(chaining, data[at : at + BLOCK], first_chunk, flags)
    return struct.pack("<8I", *chaining)


def blake3(data):
    return subtree(data, 0, ROOT)
