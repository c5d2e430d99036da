package scull.passes;

import scull.ir.Api;
import scull.ir.Program;
import scull.ir.edit.Edit;

/** One kind of process in a job: its program for every step, and the one that runs once before. */
@Api
public record Role(String name, Program main, Program startup) {
  public Role withMain(Program newMain) {
    return new Role(name, newMain, startup);
  }

  public Role with(Edit newMain, Edit newStartup) {
    return new Role(name, newMain.apply(), newStartup.apply());
  }
}
