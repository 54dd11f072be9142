// tsc fails here unless index.d.ts and the source export the same names, with the same members, parameters and results.
import type * as declared from "../index.js";
import type * as source from "../src/index.js";

// As tuples, since tsc compares the parameters of methods and constructors loosely.
type Member<T> = T extends (...args: infer Args) => infer Result ? [Args, Result] : T;
type Export<T> = T extends new (...args: infer Args) => infer Instance ? [Args, { [K in keyof Instance]: Member<Instance[K]> }] : Member<T>;
type Exports<Module> = { [Name in keyof Module]: Export<Module[Name]> };

export const sourceFits = (exports: Exports<typeof source>): Exports<typeof declared> => exports;
export const declarationsFit = (exports: Exports<typeof declared>): Exports<typeof source> => exports;
