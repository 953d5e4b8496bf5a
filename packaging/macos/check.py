"""Checks what Linux can of a binary for Apple silicon: its header, libraries, imports and signature.

The layouts are those of Apple's <mach-o/loader.h>, <mach-o/nlist.h> and <kern/cs_blobs.h>.
"""

import hashlib
import re
import struct
import sys
from pathlib import Path

MAGIC_64, ARM64, EXECUTABLE = 0xFEEDFACF, 0x0100000C, 2
TWO_LEVEL_NAMES = 0x80
SYMBOL_TABLE, LIBRARY, SIGNATURE, BUILD_VERSION = 0x2, 0xC, 0x1D, 0x32
MACOS = 1
UNDEFINED_EXTERNAL = 0x1
CODE_DIRECTORY, AD_HOC, SHA_256 = 0xFADE0C02, 0x2, 2
# The first that ran on Apple silicon.
OLDEST_MACOS = 11

SYSTEM_LIBRARY = "/usr/lib/libSystem.B.dylib"
FRAMEWORKS = {
    prefix: f"/System/Library/Frameworks/{name}.framework/Versions/A/{name}"
    for prefix, name in {"CF": "CoreFoundation", "IO": "IOKit", "Sec": "Security"}.items()
}
KNOWN_LIBRARIES = {SYSTEM_LIBRARY, "/usr/lib/libiconv.2.dylib", "/usr/lib/libcharset.1.dylib", *FRAMEWORKS.values()}


def require(holds: object, fault: str) -> None:
    if not holds:
        sys.exit(f"{sys.argv[1]}: {fault}")


def text_at(binary: bytes, offset: int) -> str:
    return binary[offset : binary.index(0, offset)].decode()


def load_commands(binary: bytes) -> dict[int, list[int]]:
    """The offsets of the commands' contents, by their kind."""
    magic, processor, _, kind, count, _, flags = struct.unpack_from("<7I", binary)
    require((magic, processor, kind) == (MAGIC_64, ARM64, EXECUTABLE), "it is no Mach-O executable for arm64")
    require(flags & TWO_LEVEL_NAMES, "its imports do not name their libraries")
    commands: dict[int, list[int]] = {}
    offset = 32
    for _ in range(count):
        command, size = struct.unpack_from("<2I", binary, offset)
        commands.setdefault(command, []).append(offset + 8)
        offset += size
    return commands


def check_imports(binary: bytes, symbol_table: int, libraries: list[str]) -> int:
    start, count, names = struct.unpack_from("<3I", binary, symbol_table)
    symbols = struct.iter_unpack("<IBBHQ", binary[start : start + 16 * count])
    imports = [(name, about >> 8) for name, kind, _, about, _ in symbols if kind == UNDEFINED_EXTERNAL]
    require(imports, "it imports nothing")
    for offset, number in imports:
        name = text_at(binary, names + offset)
        prefix = re.match(r"_k?(CF|IO|Sec)[A-Z]", name)
        wanted = FRAMEWORKS[prefix[1]] if prefix else SYSTEM_LIBRARY
        require(dict(enumerate(libraries, 1)).get(number) == wanted, f"{name} is not bound to {wanted}")
    return len(imports)


def check_signature(binary: bytes, signature: int) -> None:
    (start,) = struct.unpack_from("<I", binary, signature)
    directory = start + struct.unpack_from(">5I", binary, start)[4]
    magic, _, _, flags, hashes, _, _, pages, end, _, method, _, page_bits = struct.unpack_from(
        ">9I4B", binary, directory
    )
    require(magic == CODE_DIRECTORY and flags & AD_HOC and method == SHA_256, "its signature is not an ad-hoc one")
    size = 1 << page_bits
    actual = b"".join(hashlib.sha256(binary[at : min(at + size, start)]).digest() for at in range(0, start, size))
    signed = binary[directory + hashes :][: 32 * pages]
    require(end == start and actual == signed, "it has changed since it was signed")


def main() -> None:
    binary = Path(sys.argv[1]).read_bytes()
    commands = load_commands(binary)
    platform, version = struct.unpack_from("<2I", binary, commands[BUILD_VERSION][0])
    require((platform, version) == (MACOS, OLDEST_MACOS << 16), f"it needs macOS {version >> 16}, not {OLDEST_MACOS}")
    libraries = [text_at(binary, at - 8 + struct.unpack_from("<I", binary, at)[0]) for at in commands[LIBRARY]]
    require(len(set(libraries)) == len(libraries), "it names a library twice, which macOS 15.4 and later may refuse")
    require(set(libraries) <= KNOWN_LIBRARIES, f"a Mac may lack one of {libraries}")
    imports = check_imports(binary, commands[SYMBOL_TABLE][0], libraries)
    require(SIGNATURE in commands, "it is not signed, and Apple silicon would refuse it")
    check_signature(binary, commands[SIGNATURE][0])
    print(f"arm64, macOS {OLDEST_MACOS} and later, signed ad hoc, {imports} imports", file=sys.stderr)


if __name__ == "__main__":
    main()
