package scull.job;

import java.io.IOException;
import java.lang.ProcessBuilder.Redirect;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandleProxies;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.reflect.Method;

/** Passes on to the launcher the signals that ask for a checkpoint: SIGUSR1, and SIGTERM. */
final class Signals {
  private Signals() {}

  /** Gives what makes SIGTERM end this process again. */
  static Runnable forwardTo(Process launcher) {
    handle("USR1", () -> send("USR1", launcher), launcher);
    return handle("TERM", launcher.toHandle()::destroy, launcher);
  }

  /** Java itself can only end a process. */
  static void send(String name, Process launcher) {
    try {
      if (launcher.isAlive()) {
        new ProcessBuilder("sh", "-c", "kill -s " + name + " " + launcher.pid())
            .redirectError(Redirect.DISCARD)
            .start();
      }
    } catch (IOException e) {
      warn("cannot pass SIG" + name + " on, so send it to process " + launcher.pid());
    }
  }

  /** By reflection, since javac's warning about sun.misc.Signal cannot be turned off. */
  private static Runnable handle(String name, Runnable action, Process launcher) {
    try {
      Class<?> signal = Class.forName("sun.misc.Signal");
      Class<?> handler = Class.forName("sun.misc.SignalHandler");
      MethodHandles.Lookup lookup = MethodHandles.publicLookup();
      MethodHandle run =
          lookup.findVirtual(Runnable.class, "run", MethodType.methodType(void.class));
      Object named = signal.getConstructor(String.class).newInstance(name);
      Object own =
          MethodHandleProxies.asInterfaceInstance(
              handler, MethodHandles.dropArguments(run.bindTo(action), 0, signal));
      Method install = signal.getMethod("handle", signal, handler);
      Object previous = install.invoke(null, named, own);
      return MethodHandleProxies.asInterfaceInstance(
          Runnable.class,
          MethodHandles.insertArguments(lookup.unreflect(install), 0, named, previous));
    } catch (ReflectiveOperationException e) {
      warn("this JVM cannot catch SIG" + name + ", so send it to process " + launcher.pid());
      return () -> {};
    }
  }

  private static void warn(String message) {
    System.err.println("warning[save-signal]: " + message);
  }
}
