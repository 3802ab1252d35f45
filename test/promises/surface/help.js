/** Adds each command that `--help` lists, with its arguments, its flags and their choices. */
export async function addHelp(surface, build, words = []) {
  const name = ['holdfast', ...words].join(' ');
  const { stdout } = await build.run([...words, '--help']);
  // A row starts two spaces in, and its wrapped lines start further in.
  const unwrapped = stdout.replace(/\n {3,}/g, ' ');

  for (const [, spellings, value, text] of unwrapped.matchAll(/^ {2}(-[\w-]+(?:, -[\w-]+)?)( [<[])?(.*)/gm)) {
    const choices = /choices: ((?:"[^"]+"(?:, )?)+)/.exec(text)?.[1].match(/"[^"]+"/g) ?? [];
    for (const flag of spellings.split(', ')) {
      surface.add(`flags of ${name}`, value ? `${flag} VALUE` : flag);
      surface.add(`choices of ${name} ${flag}`, ...choices);
    }
  }

  const rows = /^Commands:\n((?: {2}.*\n)+)/m.exec(unwrapped)?.[1] ?? '';
  for (const [, command, rest] of rows.matchAll(/^ {2}([\w-]+)(.*?) {2}/gm)) {
    surface.add(`commands of ${name}`, command);
    const parameters = rest.replace('[options]', '').match(/[<[].*?[>\]]/g) ?? [];
    for (const [i, parameter] of parameters.entries()) {
      const traits = ['accepted', parameter[0] === '[' && 'optional', parameter.includes('...') && 'repeats'];
      surface.add(`argument ${i + 1} of ${name} ${command}`, ...traits.filter(Boolean));
    }
    if (command !== 'help') await addHelp(surface, build, [...words, command]);
  }
}
