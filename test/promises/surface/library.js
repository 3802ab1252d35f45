import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import ts from 'typescript';

const OPTIONS = {
  strict: true,
  module: ts.ModuleKind.NodeNext,
  lib: ['lib.es2024.d.ts'],
  types: ['node'],
  typeRoots: [join(import.meta.dirname, '../../../node_modules/@types')],
};

/**
 * Adds the exports of each entry point, and the shape of each: members, parameters and results, down to primitive
 * types. The names of types that are not exported never show, so they are free to change.
 *
 * Where an exported type is used, only its name is added, unless `inFull`. A surface in full still has the facts of a
 * release that had no name for that type.
 */
export async function addLibrary(surface, build, { inFull }) {
  const names = Object.keys(build.manifest.exports).map((key) => key.slice(2));
  surface.add('entry points', ...names);
  const modules = names.filter((name) => name !== 'package.json');
  const declarations = (name) => fileURLToPath(build.moduleUrl(name)).replace(/\.js$/, '.d.ts');
  const program = ts.createProgram(modules.map(declarations), OPTIONS);
  const checker = program.getTypeChecker();

  const values = await build.script(join(import.meta.dirname, 'list-exports.js'), modules);
  const exported = [];
  for (const name of modules) {
    surface.add(`values of holdfast/${name}`, ...values[name]);
    const module = checker.getSymbolAtLocation(program.getSourceFile(declarations(name)));
    for (const alias of checker.getExportsOfModule(module)) {
      const symbol = alias.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(alias) : alias;
      surface.add(`declarations of holdfast/${name}`, alias.name);
      exported.push({ name: alias.name, symbol });
    }
  }

  const types = exported
    .filter(({ symbol }) => symbol.flags & ts.SymbolFlags.Type)
    .map(({ name, symbol }) => ({ name, type: checker.getDeclaredTypeOfSymbol(symbol) }));
  const shapes = new Shapes(surface, program, types, inFull);
  for (const { name, type } of types) shapes.add(`type ${name}`, type, []);
  for (const { name, symbol } of exported.filter(({ symbol }) => symbol.flags & ts.SymbolFlags.Value))
    shapes.add(`value ${name}`, checker.getTypeOfSymbol(symbol), []);
}

const choicesOf = (type) => (type.isUnion() ? type.types : [type]);

class Shapes {
  constructor(surface, program, exportedTypes, inFull) {
    Object.assign(this, { surface, program, exportedTypes, inFull, checker: program.getTypeChecker() });
  }

  /** `path` is as in `type LogClient.anchor(1).root`; `outer` has the types that it leads through. */
  add(path, type, outer) {
    let choices = choicesOf(type);
    const named = this.exportedTypes.filter(
      (exported) => outer.length > 0 && choicesOf(exported.type).every((choice) => choices.includes(choice)),
    );
    this.surface.add(path, ...named.map(({ name }) => name));
    if (this.inFull) this.surface.add(path, ...choices.flatMap((choice) => this.#namesExtendedBy(choice)));
    else choices = choices.filter((choice) => !named.some(({ type }) => choicesOf(type).includes(choice)));
    for (const choice of choices) if (!outer.includes(choice)) this.#addChoice(path, choice, outer, choices);
  }

  /** A type may stand where an exported one stood, if it has all of that one's members. */
  #namesExtendedBy(type) {
    if (!(type.flags & ts.TypeFlags.StructuredType)) return [];
    const isExtended = (base) =>
      base.getProperties().length > 0 &&
      base.getProperties().every(({ name }) => type.getProperty(name)) &&
      this.checker.isTypeAssignableTo(type, base);
    return this.exportedTypes
      .filter((exported) => !exported.type.isUnion() && isExtended(exported.type))
      .map(({ name }) => name);
  }

  #addChoice(path, type, outer, siblings) {
    const { checker, surface } = this;
    const inner = [...outer, ...siblings.filter((sibling) => sibling.flags & ts.TypeFlags.StructuredType)];
    if (!(type.flags & ts.TypeFlags.StructuredType)) {
      const isGeneric = type.flags & ts.TypeFlags.Instantiable;
      return surface.add(path, isGeneric ? 'generic' : checker.typeToString(type));
    }
    const isList = checker.isArrayType(type) || checker.isTupleType(type);
    if (
      isList ||
      (type.objectFlags & (ts.ObjectFlags.Reference | ts.ObjectFlags.ClassOrInterface) &&
        !this.#isOurs(type.symbol))
    ) {
      const name = isList ? 'Array' : type.symbol.name;
      surface.add(path, name);
      // The parameter of a Uint8Array says only what kind of buffer it has.
      const [item] = name === 'Uint8Array' ? [] : (type.typeArguments ?? checker.getTypeArguments(type));
      return item && this.add(isList ? `${path}[]` : `${path}<>`, item, inner);
    }

    for (const member of checker.getPropertiesOfType(type).filter((symbol) => this.#isPublic(symbol)))
      this.add(`${path}.${member.name}`, checker.getTypeOfSymbol(member), inner);
    for (const index of checker.getIndexInfosOfType(type)) this.add(`${path}[]`, index.type, inner);
    for (const signature of type.getCallSignatures()) this.#addSignature(path, signature, inner);
    for (const signature of type.getConstructSignatures())
      this.#addSignature(`${path}.new`, signature, inner);
  }

  #addSignature(path, signature, outer) {
    const { parameters, minArgumentCount } = signature;
    for (let count = minArgumentCount; count <= parameters.length; count++)
      this.surface.add(path, `takes ${count}`);
    for (const [i, parameter] of parameters.entries())
      this.add(`${path}(${i + 1})`, this.checker.getTypeOfSymbol(parameter), outer);
    this.add(`${path}()`, signature.getReturnType(), outer);
  }

  #isOurs(symbol) {
    const file = symbol.declarations?.[0]?.getSourceFile();
    return !file || !(this.program.isSourceFileDefaultLibrary(file) || file.fileName.includes('/@types/'));
  }

  #isPublic(symbol) {
    const modifiers = symbol.valueDeclaration ? ts.getCombinedModifierFlags(symbol.valueDeclaration) : 0;
    const isHidden = modifiers & ts.ModifierFlags.NonPublicAccessibilityModifier;
    return !isHidden && this.#isOurs(symbol) && !/^(#|__@|prototype$)/.test(symbol.name);
  }
}
