# Valid Python at the edges of the subset, whose output under CPython is corners.txt.
import copy
import math
import operator
from collections import namedtuple


def raised(action):
    try:
        return action()
    except ZeroDivisionError:
        return "zero"
    except OverflowError:
        return "overflow"
    except ValueError:
        return "value"
    except TypeError:
        return "type"


inf = math.inf
print(abs(True), +True, round(True), round(10**17 + 55, -1), round(25, -1), round(-35, -1), round(1234.5, -2))
print(int("1_000"), float("1_0.5"), int("0x1f", 16), 2**53 + 1 == 2.0**53, 2**53 + 1 > 2.0**53, inf == inf > 2**62)
print(-0.0 % 5, 0.0 % -5, 6.0 % -3, -0.0 // 1, 1 // inf, -1 // inf, -7.5 // 2, 0.5 // -1, -0.5 // -1)
print([raised(it) for it in [lambda: 0**-1, lambda: 2.0**10000, lambda: math.pow(-1, 0.5), lambda: math.exp(1000)]])
print([raised(it) for it in [lambda: math.log(8, 0), lambda: math.fmod(1, 0), lambda: math.sin(inf), lambda: int(inf)]])
print([raised(it) for it in [lambda: int(math.nan), lambda: int(None), lambda: ord("ab"), lambda: "a".split("")]])
print([raised(it) for it in [lambda: {1}[0], lambda: f"{3:.2}", lambda: range(1, 2, 3, 4)]])
print(raised(lambda: list(zip("a", "bc", strict=True))))

print(range(0, 10, 3), range(5, 2), range(10)[2:5], range(10)[::-1], len(range(10**15)[1:]), slice(1) == slice(1))
print(10**14 in range(10**15), [at in range(6, 0, -2) for at in (8, 6, 5, 2, 0)], len({at: at for at in range(5000)}))
items, members, table = shared = [1], {1}, {1: 2}
items *= 2
members |= {2}
table |= {3: 4}
print(shared, [last := at for at in range(3)], last, isinstance(1, (str, (int,))), operator.itemgetter(0, 2)("abc"))

print("ab".center(5, "*"), "a".center(4, "*"), "a".center(3, "*"), "-5".zfill(5), "½".isdigit(), "a\rb\r\n\nc".splitlines())
print("%05s %.3d %#06x %#g %#.1g" % ("x", 5, 255, 1.0, 2.0), "a" % [], len(f"{'a' * 3000:.2000}"), repr(ValueError()))
print(f"{True:5} {255:#010X} {255:#_b} {1234567:_x} {1234:010,} {1234:08,} {-1234.5:012,.1f} {'a':05} {inf:%} {inf:05}")
print(f"{100.0:.3} {1.0:.1} {12.0:.3} {1e5:.6} {1e5:g} {1e20:,.0f} {1e20:,} {5:=+4} {0.5:#.2} {99.9:#.0e}", "%+ d" % 1)


def keywords(a, /, **named):
    return a, named


def outer():
    inf = 0

    def inner():
        global inf
        return inf

    return inner()


print(keywords(1, a=2), outer())


class Bag:
    size = 0

    def __len__(self):
        return self.size

    def __eq__(self, other):
        return other == "bag"

    def __getitem__(self, index):
        return index * 2

    def __call__(self):
        self.size += 1
        return self

    def __enter__(self):
        return "entered"

    def __exit__(self, kind, error, trace):
        print("left with", repr(error))
        return kind is ValueError

    @classmethod
    def title(cls):
        return cls.__name__


bag = Bag()
print(bool(bag), bag == "bag", "bag" != bag, bag[4], callable(bag), Bag.title(), bag.title())
bag().size += 1
twin = copy.copy(bag)
del bag.size
print(len(twin), len(bag))
with bag as first, twin:
    print(first)
with bag:
    raise ValueError("inside")

nested = ([1], {2})
copy.deepcopy(nested)[0].append(3)
copy.copy(nested[1]).add(3)
Pair = namedtuple("Pair", "a b")
print(nested, Pair(1, 2) == (1, 2), {Pair(1, 2): 3}[Pair(1, 2)], "%d %d" % Pair(1, 2), raised(lambda: Pair(1, 2, 3)))


class Missing(KeyError):
    pass


try:
    try:
        raise KeyboardInterrupt
    except Exception:
        print("not reached")
except BaseException:
    try:
        raise Missing("key")
    except LookupError as error:
        print(isinstance(error, KeyError), isinstance(error, ValueError))
