#!/usr/bin/env python3
"""Judges the Java chains of a report by the class files: java_chains.py REPORT.json JAR_OR_FOLDER...

A chain is right if it is whole and each method in it has, at the stated line, a call of the next
one's name. The JDK's own classes come from `jimage extract`. Classes that exist only at run time,
such as those of lambdas, cannot be judged as callers.
"""
import collections, functools, json, os, re, struct, sys, zipfile

CONSTANT_BYTES = {3: 4, 4: 4, 5: 8, 6: 8, 7: 2, 8: 2, 9: 4, 10: 4, 11: 4, 12: 4, 15: 3, 16: 2,
                  17: 4, 18: 4, 19: 2, 20: 2}
JAVA_NAME = re.compile(r'([\w$.]+)\.([\w$<>]+)\(')
readers = {}
for path in sys.argv[2:]:
    if os.path.isdir(path):
        for folder, _, files in os.walk(path):
            for file in files:
                whole = os.path.join(folder, file)
                readers[os.path.relpath(whole, path)] = lambda whole=whole: open(whole, 'rb').read()
    else:
        jar = zipfile.ZipFile(path)
        readers.update({name: functools.partial(jar.read, name) for name in jar.namelist()})


def u2(data, at):
    return struct.unpack_from('>H', data, at)[0]


def attributes(data, at, pool):
    found, count = {}, u2(data, at)
    at += 2
    for _ in range(count):
        size = struct.unpack_from('>I', data, at + 2)[0]
        found[pool[u2(data, at)][1]] = data[at + 6:at + 6 + size]
        at += 6 + size
    return found, at


@functools.cache
def calls_in(class_name):
    """{(method, line, callee)}, or None without a class file."""
    reader = readers.get(class_name.replace('.', '/') + '.class')
    if not reader:
        return None
    data, pool, at = reader(), [(0, b'')], 10
    while len(pool) < u2(data, 8):
        tag = data[at]
        size = 2 + u2(data, at + 1) if tag == 1 else CONSTANT_BYTES[tag]
        body = data[at + 1:at + 1 + size]
        pool += [(tag, body[2:].decode('latin1') if tag == 1 else body)] * (2 if tag in (5, 6) else 1)
        at += 1 + size
    at += 8 + 2 * u2(data, at + 6)
    calls = set()
    for _ in ('fields', 'methods'):
        count, at = u2(data, at), at + 2
        for _ in range(count):
            name = pool[u2(data, at + 2)][1]
            found, at = attributes(data, at + 6, pool)
            if 'Code' not in found:
                continue
            body = found['Code']
            end = 8 + struct.unpack_from('>I', body, 4)[0]
            table = attributes(body, end + 2 + 8 * u2(body, end), pool)[0].get('LineNumberTable', b'..')
            lines = sorted(struct.iter_unpack('>HH', table[2:]))
            for call in re.finditer(b'(?s)(?=[\xb6-\xb9](..))', body[8:end]):
                index = u2(call[1], 0)
                if index < len(pool) and pool[index][0] in (10, 11):
                    callee = pool[u2(pool[u2(pool[index][1], 2)][1], 0)][1]
                    line = max(((s, n) for s, n in lines if s <= call.start()), default=(0, 0))[1]
                    calls.add((name, line, callee))
    return calls


totals, faults = collections.Counter(), collections.Counter()
for process in json.load(open(sys.argv[1]))['processes']:
    for chain in process['chains']:
        names, samples = chain['chain'], chain['samples']
        methods = [JAVA_NAME.match(name) for name in names]
        lines = chain.get('lines') or [None] * len(names)
        fault = None if chain['end'] == 'whole' else 'cut at ' + names[-1]
        for callee, caller, place in zip(methods, methods[1:], lines[1:]):
            calls = calls_in(caller[1]) if callee and caller else None
            # Method handles are entered through adapters that no class file names.
            if calls is None or callee[1].startswith('java.lang.invoke.') or '$Holder' in caller[1]:
                continue
            totals['calls'] += samples
            line = int(place.rpartition(':')[2]) if place and ':' in place else 0
            if (caller[2], line, callee[2]) not in calls:
                fault = f'wrong: {caller[1]}.{caller[2]}:{line} -> {callee[1]}.{callee[2]}'
        in_java = any(methods) or any(name.startswith('[unknown Java') for name in names)
        for group in ['all'] + ['Java'] * in_java:
            totals[group] += samples
            totals[group, fault.split()[0] if fault else 'right'] += samples
        if fault:
            faults[fault] += samples
for group in ('all', 'Java'):
    print(f"{group}: {totals[group]} samples, {100 * totals[group, 'right'] / totals[group]:.1f}% whole "
          f"and right, {totals[group, 'cut']} cut, {totals[group, 'wrong:']} wrong")
print(totals['calls'], 'calls checked')
for fault, samples in sorted(faults.most_common(), key=lambda row: row[0].startswith('cut'))[:10]:
    print(f'{samples:6} {fault}')
