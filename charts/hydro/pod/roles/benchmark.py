"""The command of a benchmark container."""
from base.process import begin
from roles import cloudburst

if __name__ == '__main__':
    begin()
    cloudburst.start().supervise()
