// The network of `page/network_data.py`: finds its parts by name, and says what each holds, reads and feeds.
// A *part* is a run of neurons with a title: an input, a neuron, a graph's node, a block or a glyph of the diagram.
// A *link* is a part with, where both ends are single neurons, a weight.
const network = (() => {
  const data = JSON.parse(document.getElementById("network-data").textContent);
  const sources = unpack(data.sources, Int32Array);
  const parameters = unpack(data.parameters, Float32Array);
  let namedParts = null; // made at the first search

  function unpack(base64, ArrayType) {
    if (base64 === null) return null;
    const text = atob(base64);
    const bytes = new Uint8Array(text.length);
    for (let index = 0; index < text.length; index++) bytes[index] = text.charCodeAt(index);
    return new ArrayType(bytes.buffer);
  }

  function range(first, count, step = 1) {
    return Array.from({ length: Math.ceil(count / step) }, (_, index) => first + index * step);
  }

  function contains(part, neuron) {
    return neuron >= part.first && neuron < part.first + part.count;
  }

  // Undefined for an input.
  function blockOf(neuron) {
    let [low, high] = [0, data.blocks.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (data.blocks[middle].first <= neuron) low = middle + 1;
      else high = middle;
    }
    return data.blocks[low - 1];
  }

  function patchOf(block, neuron) {
    return Math.floor((neuron - block.first) / block.width);
  }

  function sourcesOf(block, patch) {
    return sources.subarray(block.sourcesAt + block.starts[patch], block.sourcesAt + block.starts[patch + 1]);
  }

  // `row` counts the neuron's links; the row after them holds its bias.
  function parameterOf(block, neuron, row) {
    if (!parameters || block.isWhole) return undefined;
    const patch = patchOf(block, neuron);
    const firstRow = block.starts[patch] + (block.biased ? patch : 0);
    return parameters[block.offset + (firstRow + row) * block.width + ((neuron - block.first) % block.width)];
  }

  function titled(place, name) {
    return name ? `${place}: ${name}` : place;
  }

  function blockPart(block) {
    const { first, neurons, place, name, about } = block;
    return { first, count: neurons, name, title: titled(place, name), about };
  }

  function nodePart(block, patch) {
    const name = block.nodes[patch];
    const label = block.labels[patch] ?? name;
    const title = titled(block.place, label === name ? name : `${label} (${name})`);
    return { first: block.first + patch * block.width, count: block.width, name, title, about: block.about };
  }

  function neuronPart(neuron) {
    const block = blockOf(neuron);
    const part = { first: neuron, count: 1, about: block?.about ?? "" };
    if (!block) {
      const name = data.inputNames[neuron];
      return { ...part, name, title: titled(`input ${neuron + 1}`, name) };
    }
    if (!block.nodes.length) {
      const name = data.outputNames[neuron];
      return { ...part, name, title: titled(`${block.place}, neuron ${neuron - block.origin + 1}`, name) };
    }
    const node = nodePart(block, patchOf(block, neuron));
    return node.count === 1 ? node : { ...part, title: `${node.title}, neuron ${neuron - node.first + 1}` };
  }

  // What the neuron counts as in a list without weights: its node, its whole block, or itself.
  function unitOf(neuron) {
    const block = blockOf(neuron);
    if (block?.isWhole) return blockPart(block);
    return block?.nodes.length ? nodePart(block, patchOf(block, neuron)) : neuronPart(neuron);
  }

  function unitsOf(neurons) {
    const units = [];
    for (const neuron of Int32Array.from(new Set(neurons)).sort()) {
      if (!units.length || !contains(units.at(-1), neuron)) units.push(unitOf(neuron));
    }
    return units;
  }

  function* patchesIn(part) {
    const end = part.first + part.count;
    for (let neuron = Math.max(part.first, data.inputs); neuron < end; ) {
      const block = blockOf(neuron);
      const patch = patchOf(block, neuron);
      const stop = Math.min(block.first + (patch + 1) * block.width, end);
      yield { block, patch, start: neuron, stop };
      neuron = stop;
    }
  }

  function holds(part) {
    if (part.count === 1) return [];
    const unit = unitOf(part.first);
    const isUnit = unit.count === part.count;
    if (isUnit && blockOf(part.first).isWhole) return [];
    const neurons = range(part.first, part.count);
    return isUnit ? neurons.map(neuronPart) : unitsOf(neurons);
  }

  function reads(part) {
    const patches = [...patchesIn(part)];
    if (part.count === 1 && patches.length) {
      const { block, patch } = patches[0];
      const link = (source, row) => ({ ...neuronPart(source), weight: parameterOf(block, part.first, row) });
      return Array.from(sourcesOf(block, patch), link);
    }
    const neurons = patches.flatMap(({ block, patch }) => Array.from(sourcesOf(block, patch)));
    return unitsOf(neurons.filter((neuron) => !contains(part, neuron)));
  }

  function adds(part) {
    const added = ({ block, start, stop }) =>
      block.addsAt.flatMap((at) => Array.from(sources.subarray(at + start - block.first, at + stop - block.first)));
    return unitsOf([...patchesIn(part)].flatMap(added).filter((neuron) => !contains(part, neuron)));
  }

  function feeds(part) {
    const links = [];
    const isInside = (neuron) => contains(part, neuron);
    const end = part.first + part.count;
    const last = data.blocks.at(-1);
    for (const { block, patch, start, stop } of patchesIn({ first: end, count: last.first + last.neurons - end })) {
      const row = sourcesOf(block, patch).findIndex(isInside);
      const isUnit = block.isWhole || (block.nodes.length > 0 && block.width > 1);
      for (const neuron of isUnit ? [start] : range(start, stop - start)) {
        if (row >= 0) {
          const weight = part.count === 1 && !isUnit ? parameterOf(block, neuron, row) : undefined;
          links.push({ ...unitOf(neuron), weight });
        } else if (block.addsAt.length) {
          const unit = unitOf(neuron);
          const from = (at) => at + unit.first - block.first;
          if (block.addsAt.some((at) => sources.subarray(from(at), from(at) + unit.count).some(isInside))) {
            links.push(unit);
          }
        }
      }
    }
    return links;
  }

  function weightText(weight) {
    const size = Math.abs(weight);
    const digits = size && size < 1e-4 ? size.toExponential(3) : Number(size.toPrecision(4));
    return `${weight < 0 ? "-" : "+"}${digits}`;
  }

  function about(part) {
    const block = blockOf(part.first);
    if (part.count > 1 || !block || block.isWhole) return part.about;
    if (!block.biased) return `${part.about}, no bias`;
    const patch = patchOf(block, part.first);
    const bias = parameterOf(block, part.first, block.starts[patch + 1] - block.starts[patch]);
    return bias === undefined ? part.about : `${part.about}, bias ${weightText(bias)}`;
  }

  // Its title, a line about it, and its lists of links. Each list is whole, and in the network's own order.
  function describe(chosen) {
    const part = chosen.count === 1 && blockOf(chosen.first)?.isWhole ? unitOf(chosen.first) : chosen;
    const links = sources ? { Reads: reads(part), Adds: adds(part), Feeds: feeds(part) } : {};
    const isBox = part.count > unitOf(part.first).count && part.first >= data.inputs; // what it holds matters most
    const lists = isBox ? { Holds: holds(part), ...links } : { ...links, Holds: holds(part) };
    return { title: part.title, about: about(part), lists: Object.entries(lists).filter(([, links]) => links.length) };
  }

  function listNamedParts() {
    const parts = range(0, data.inputs).map(neuronPart);
    for (const block of data.blocks) {
      if (block.name && !block.isWhole && !block.nodes.length) parts.push(blockPart(block));
      const step = block.isWhole || block.nodes.length ? block.width : 1;
      for (const neuron of range(block.first, block.neurons, step)) parts.push(unitOf(neuron));
    }
    return parts;
  }

  // The parts whose titles hold all the words, in any letter case. One of exactly that name comes first.
  function search(text) {
    namedParts ??= listNamedParts();
    const wanted = text.trim().toLowerCase();
    const words = wanted.split(/\s+/);
    const closeness = (part) =>
      (part.name === text.trim()) + (part.name?.toLowerCase() === wanted) + part.title.toLowerCase().includes(wanted);
    const found = namedParts.filter((part) => words.every((word) => part.title.toLowerCase().includes(word)));
    return found.sort((one, other) => closeness(other) - closeness(one));
  }

  function glyphPart(glyph) {
    const own = glyph.count === 1 ? neuronPart(glyph.first) : unitOf(glyph.first);
    const isNode = own.count === glyph.count && !blockOf(glyph.first)?.isWhole;
    return isNode ? { ...glyph, ...own } : glyph;
  }

  return {
    glyphs: data.glyphs.map(glyphPart),
    outputs: () => unitsOf(data.outputs),
    describe,
    search,
    weightText,
  };
})();
