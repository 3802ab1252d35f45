import { parse } from '@bufbuild/cel';
import { ConditionError } from '../condition.js';

export type Parsed = ReturnType<typeof parse>;
export type Expr = Parsed['expr'];
type Kind = Expr['exprKind'];
export type Part<Case extends Kind['case']> = Extract<Kind, { case: Case }>['value'];

/** The operators that may leave an operand unevaluated, or overlook its failure. They stay the library's. */
export const LOGIC = ['_&&_', '_||_', '_?_:_', '@not_strictly_false'];

export const TOO_DEEP = 'it nests too deeply; split the rule';

const HINTS: readonly (readonly [RegExp, string])[] = [
  [/^(?:and|or|not)\b/i, 'write &&, || and !'],
  [/^(?:=(?!=)|[=!]==|<>)/, 'compare with == and !='],
  [/^[_,]\d/, 'write a number with no separators'],
  [/^\S*\s*[“”‘’]/, 'use straight quotes'],
];

export function parseCondition(text: string): Parsed {
  try {
    // The parser wants a line end after a comment.
    return parse(`${text}\n`);
  } catch (error) {
    if (error instanceof RangeError) throw new ConditionError(TOO_DEEP);
    const offset = (error as { location?: { start: { offset: number } } }).location?.start.offset ?? 0;
    const hint = HINTS.find(([mistake]) => mistake.test(text.slice(offset)))?.[1];
    throw new ConditionError(`it is not valid CEL from here on${hint ? `; ${hint}` : ''}`, offset);
  }
}

export function textIn({ exprKind }: Expr): string | undefined {
  const constant = exprKind.case === 'constExpr' ? exprKind.value.constantKind : undefined;
  return constant?.case === 'stringValue' ? constant.value : undefined;
}

export function nameIn({ exprKind }: Expr): string | undefined {
  return exprKind.case === 'identExpr' ? exprKind.value.name : undefined;
}

/** A method's target comes first. */
export function operandsOf({ target, args }: Part<'callExpr'>): Expr[] {
  return target ? [target, ...args] : args;
}
